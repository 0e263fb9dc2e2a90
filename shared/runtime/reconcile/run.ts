import type { ApiFor } from "#clusters/api.ts";
import type { Discovery } from "#clusters/discovery.ts";
import type { BundleReader } from "#journal/bundles.ts";
import type { Journal } from "#journal/journal.ts";
import type { Mode } from "#journal/records.ts";
import type { StoredSummary } from "#journal/summary.ts";
import type { Bridges } from "#runtime/watches/bridges.ts";
import type { Clientset } from "#runtime/tasks/cluster-io.ts";
import type { Executor } from "#runtime/writes/executor.ts";
import type { InFlight } from "#runtime/writes/in-flight.ts";
import type { LowPriorityLimiter } from "#runtime/writes/low-priority.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import type { Scope, ScopeController } from "#runtime/scopes.ts";

/** What the passes of one invocation share, while it holds a scope's lease. */
export interface ReconcileRun {
  ports: ReconcilePorts;
  scope: Scope;
  /** As the last pass read it, which may be later than the scope's. */
  registeredMode: Mode;
  /** Kept between invocations, with its cache, until the settings change. */
  controller: ScopeController;
  journal: Journal;
  apiFor: ApiFor;
  discovery: Discovery;
  executor: Executor;
  /** To other clusters, or with other credentials, as tasks have asked for them. */
  clientsets: Map<string, Clientset>;
  bundles: BundleReader;
  inFlight: InFlight;
  lowPriority: LowPriorityLimiter;
  /** False once the invocation is winding down, or has lost the lease. */
  mayStart: () => boolean;
  /** Aborts when the invocation is out of time. */
  signal: AbortSignal;
  summary: StoredSummary | undefined;
  bridges: Bridges;
}
