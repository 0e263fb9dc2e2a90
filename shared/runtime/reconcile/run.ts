import type { BundleReader } from "#journal/bundles.ts";
import type { Journal } from "#journal/journal.ts";
import type { Lease } from "#journal/lease.ts";
import type { Mode } from "#journal/records.ts";
import type { StoredSummary } from "#journal/summary.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import type { Scope, ScopeController } from "#runtime/scopes.ts";
import type { Clientset } from "#runtime/tasks/cluster-io.ts";
import type { Bridges } from "#runtime/watches/watches.ts";
import type { EventRateLimiter } from "#runtime/writes/events.ts";
import type { InFlight } from "#runtime/writes/in-flight.ts";
import type { LowPriorityLimiter } from "#runtime/writes/low-priority.ts";

/** With less than this left, an invocation starts nothing new. */
const WIND_DOWN_MS = 20_000;

export function hasTime(timeLeft: () => number): boolean {
  return timeLeft() > WIND_DOWN_MS;
}

/** What a function keeps of a scope between invocations. All of it can be rebuilt. */
export interface ScopeCache {
  journal: Journal;
  settingsHash: string;
  /** The engine, opened with those settings. It has a cache of its own. */
  controller: ScopeController;
  bundles: BundleReader;
  eventLimiter: EventRateLimiter;
  lowPriority: LowPriorityLimiter;
  lastRun?: LastRun;
}

/** The time for which one invocation holds a scope's lease, and all that its passes share. */
export interface ReconcileRun extends Clientset, Omit<ScopeCache, "lastRun"> {
  ports: ReconcilePorts;
  scope: Scope;
  lease: Lease;
  /** As the last pass read it, which may be later than the scope's. */
  registeredMode: Mode;
  /** For other clusters, or with other credentials, as tasks have asked for them. */
  clientsets: Map<string, Clientset>;
  inFlight: InFlight;
  /** False once the invocation is winding down, or has lost the lease. */
  mayStart: () => boolean;
  /** As it was last read or published. */
  summary: StoredSummary | undefined;
  bridges: Bridges;
  lastPass?: PassResult;
}

/** What the next run can reuse, provided that no other function has held the lease in between. */
export type LastRun = Pick<ReconcileRun, "lease" | "summary" | "bridges" | "lastPass">;

export interface PassResult {
  /** The revision of the snapshot that the pass acted on. Any other revision needs another pass. */
  revision: string;
  wakeAt?: number;
}
