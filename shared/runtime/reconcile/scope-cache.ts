import { BundleReader } from "#journal/bundles.ts";
import { Journal } from "#journal/journal.ts";
import type { Lease } from "#journal/lease.ts";
import type { Store } from "#journal/store.ts";
import { digest } from "#util/json.ts";
import { countingFor } from "#runtime/counters.ts";
import { EventRateLimiter } from "#runtime/writes/events.ts";
import { LowPriorityLimiter } from "#runtime/writes/low-priority.ts";
import type { ReconcileRun } from "./run.ts";
import { controllerOf, type Scope } from "#runtime/scopes.ts";

/** Enough for a function's share of a fleet, without holding every scope's snapshot for ever. */
const MAX_WARM_SCOPES = 100;

/** What a shift reads beside the journal. It holds for as long as no other function has had the lease. */
export type Bearings = Pick<ReconcileRun, "summary" | "bridges">;

/** Where a function's last shift left a scope. */
export interface Rest {
  lease: Lease;
  bearings: Bearings;
  /** Of the snapshot that its last pass acted on. */
  revision: string | undefined;
}

/** What a function keeps of a scope between invocations. All of it is a cache. */
export interface Warm extends Pick<ReconcileRun, "journal" | "bundles" | "controller" | "lowPriority"> {
  settingsHash: string;
  eventLimiter: EventRateLimiter;
  rest?: Rest;
}

export class WarmScopes {
  readonly #store: Store;
  /** Least recently used first. */
  readonly #scopes = new Map<string, Warm>();

  constructor(store: Store) {
    this.#store = store;
  }

  peek({ id }: Scope): Warm | undefined {
    return this.#scopes.get(id);
  }

  /** A scope is taken out while it is worked on, so that two shifts never share a snapshot. */
  take(scope: Scope): Warm {
    const warm = this.#scopes.get(scope.id);
    this.#scopes.delete(scope.id);
    const settingsHash = digest(scope.settings);
    if (warm?.settingsHash === settingsHash) return { ...warm, rest: undefined };
    return {
      journal: warm?.journal ?? new Journal(this.#store, scope.id, countingFor(scope.engine)),
      bundles: new BundleReader(this.#store.table),
      settingsHash,
      controller: controllerOf(scope),
      eventLimiter: new EventRateLimiter(),
      lowPriority: new LowPriorityLimiter(),
    };
  }

  keep({ id }: Scope, warm: Warm): void {
    this.#scopes.set(id, warm);
    const [oldest] = this.#scopes.keys();
    if (oldest && this.#scopes.size > MAX_WARM_SCOPES) this.#scopes.delete(oldest);
  }
}
