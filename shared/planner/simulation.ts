import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Watch } from "#contract/engine.ts";
import type { Scope } from "#runtime/scopes.ts";
import { getOrInsert } from "#util/cache.ts";
import { type Address, inOtherVersion, isWatching } from "./address.ts";
import type { Baseline, ScopeBaseline } from "./baseline.ts";
import type { Unstructured } from "./live-cluster.ts";
import { ScopeSimulation } from "./scope-simulation.ts";
import { SimulatedFleet } from "./simulated-fleet.ts";

/** A rollout takes about four for each of its steps. */
const MAX_ROUNDS = 10_000;

/** Runs the engines on a fleet in memory. A scope joins when an object that it watches first changes. */
export class Simulation {
  readonly fleet: SimulatedFleet;
  readonly scopes = new Map<Scope, ScopeSimulation>();

  constructor(baseline: Baseline) {
    this.fleet = new SimulatedFleet(baseline, (address, object) => this.#notifyWatchers(address, object));
  }

  join(baseline: ScopeBaseline): ScopeSimulation {
    return getOrInsert(this.scopes, baseline.scope, () => new ScopeSimulation(this.fleet, baseline));
  }

  async watchersOf(address: Address): Promise<{ baseline: ScopeBaseline; watch: Watch }[]> {
    return (await this.fleet.baseline.scopesFor(address)).flatMap((baseline) =>
      (this.scopes.get(baseline.scope) ?? baseline).watches
        .filter((watch) => isWatching(baseline.scope, watch, address))
        .map((watch) => ({ baseline, watch })),
    );
  }

  /** Runs the scopes until none has anything left to do. Returns false if it had to stop before that. */
  async settle(isTimeShort: () => boolean): Promise<boolean> {
    this.fleet.isTimeShort = isTimeShort;
    while (++this.fleet.round <= MAX_ROUNDS && !isTimeShort()) {
      const busy = [...this.scopes.values()].filter(({ isIdle, failure }) => !isIdle && !failure);
      if (busy.length === 0) return true;
      await Promise.all(busy.map((scope) => scope.step()));
      // The embedded host runs its passes on this same thread.
      await yieldToOthers();
    }
    return false;
  }

  async #notifyWatchers(address: Address, object: Unstructured | undefined): Promise<void> {
    for (const { baseline, watch } of await this.watchersOf(address)) {
      if (baseline.whyNotReady) continue;
      const isReadable = watch.metadataOnly || watch.resource.apiVersion === address.resource.apiVersion;
      if (isReadable) this.join(baseline).ingest(watch, address, object);
      else this.fleet.omissions.add(inOtherVersion(address, baseline.scope, watch));
    }
  }
}
