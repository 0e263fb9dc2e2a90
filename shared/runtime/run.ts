import type { ClusterApi } from "#clusters/api.ts";
import type { Journal } from "#journal/journal.ts";
import type { StoredSummary } from "#journal/summary.ts";
import type { Executor } from "./executor.ts";
import type { InFlight } from "./in-flight.ts";
import type { Ports } from "./ports.ts";
import type { Scope } from "./scopes.ts";

/** What the passes of one invocation share, while it holds a scope's lease. */
export interface Run {
  ports: Ports;
  scope: Scope;
  settings: unknown;
  journal: Journal;
  api: ClusterApi;
  executor: Executor;
  inFlight: InFlight;
  /** Aborts when the invocation is out of time. */
  signal: AbortSignal;
  summary: StoredSummary | undefined;
  /** What the cluster's bridge watches, if it has a healthy one. */
  runningWatches: Set<string> | undefined;
}
