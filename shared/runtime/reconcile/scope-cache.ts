import { BundleReader } from "#journal/bundles.ts";
import { Journal } from "#journal/journal.ts";
import type { Store } from "#journal/store.ts";
import { digest } from "#util/json.ts";
import { countingFor } from "#runtime/counters.ts";
import { EventRateLimiter } from "#runtime/writes/events.ts";
import { LowPriorityLimiter } from "#runtime/writes/low-priority.ts";
import type { ReconcileRun } from "./run.ts";
import { controllerOf, type Scope } from "#runtime/scopes.ts";

/** Enough for a function's share of a fleet, without holding every scope's snapshot for ever. */
const MAX_CACHED_SCOPES = 100;

/** What the next run can reuse, provided that no other function has held the lease in between. */
export type LastRun = Pick<ReconcileRun, "lease" | "summary" | "bridges" | "lastPass">;

/** What a function keeps of a scope between invocations. All of it can be rebuilt. */
export interface ScopeCache extends Pick<ReconcileRun, "journal" | "bundles" | "controller" | "lowPriority"> {
  settingsHash: string;
  eventLimiter: EventRateLimiter;
  lastRun?: LastRun;
}

export class ScopeCaches {
  readonly #store: Store;
  /** Least recently used first. */
  readonly #scopes = new Map<string, ScopeCache>();

  constructor(store: Store) {
    this.#store = store;
  }

  peek({ id }: Scope): ScopeCache | undefined {
    return this.#scopes.get(id);
  }

  /** A scope is taken out while it is worked on, so that two runs never share a snapshot. */
  take(scope: Scope): ScopeCache {
    const cache = this.#scopes.get(scope.id);
    this.#scopes.delete(scope.id);
    const settingsHash = digest(scope.settings);
    if (cache?.settingsHash === settingsHash) return { ...cache, lastRun: undefined };
    return {
      journal: cache?.journal ?? new Journal(this.#store, scope.id, countingFor(scope.engine)),
      bundles: new BundleReader(this.#store.table),
      settingsHash,
      controller: controllerOf(scope),
      eventLimiter: new EventRateLimiter(),
      lowPriority: new LowPriorityLimiter(),
    };
  }

  keep({ id }: Scope, cache: ScopeCache): void {
    this.#scopes.set(id, cache);
    const [oldest] = this.#scopes.keys();
    if (oldest && this.#scopes.size > MAX_CACHED_SCOPES) this.#scopes.delete(oldest);
  }
}
