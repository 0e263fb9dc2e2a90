import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Answer, Engine, Watch, Write } from "#contract/engine.ts";
import { digest } from "#util/json.ts";
import { controllerOf, type Scope } from "#runtime/scopes.ts";
import { type Address, addressOf, inOtherVersion, isWatching, NAMESPACES } from "./address.ts";
import type { Fleet, Start } from "./fleet.ts";
import type { Whole } from "./live-cluster.ts";
import { Overlay } from "./overlay.ts";
import { ScopeSimulation } from "./scope-simulation.ts";
import { afterWrite, refusal } from "./api-server.ts";
import { reviewed } from "./webhooks.ts";

/** Above any version that a real cluster has given out. */
const FIRST_VERSION = 10n ** 19n;
/** A rollout takes about four for each of its steps. */
const MAX_ROUNDS = 10_000;

export interface Written {
  /** Undefined once it is gone. */
  object: Whole | undefined;
  hasChanged: boolean;
}

/** One run of the fleet, in memory. A scope takes part from when an object that it watches changes. */
export class World {
  readonly fleet: Fleet;
  readonly simulations = new Map<Scope, ScopeSimulation>();
  /** What the manifests changed, by `describeAddress`. */
  readonly edited = new Map<string, Address>();
  /** Sentences on what it could not see, so that effects may be missing. */
  readonly blindSpots = new Set<string>();
  now: number;
  round = 0;
  isTimeShort: () => boolean = () => false;
  readonly #overlays = new Map<string, Overlay>();
  #version = FIRST_VERSION;

  constructor(fleet: Fleet) {
    this.fleet = fleet;
    this.now = fleet.now;
  }

  async cluster(name: string): Promise<Overlay> {
    const live = await this.fleet.cluster(name);
    const overlay = this.#overlays.get(name) ?? new Overlay(live);
    this.#overlays.set(name, overlay);
    return overlay;
  }

  join(start: Start): ScopeSimulation {
    const simulation = this.simulations.get(start.scope) ?? new ScopeSimulation(this, start);
    this.simulations.set(start.scope, simulation);
    return simulation;
  }

  async watchersOf(address: Address): Promise<{ start: Start; watch: Watch }[]> {
    return (await this.fleet.near(address)).flatMap((start) =>
      (this.simulations.get(start.scope) ?? start).watches
        .filter((watch) => isWatching(start.scope, watch, address))
        .map((watch) => ({ start, watch })),
    );
  }

  /** Changes only this world. An engine's own webhooks take its writes as they are, so they are not asked. */
  async write(cluster: string, write: Write, author?: Engine): Promise<Answer<Written>> {
    const address = addressOf(cluster, write);
    const overlay = await this.cluster(cluster);
    const found = await overlay.find(write.resource, write.target);
    if (!found.ok) return found;
    const old = found.value;
    const result = afterWrite(write, old, write.verb === "create" ? ++this.now : this.now);
    if (!result.ok) {
      // The cluster is ahead of the snapshot.
      if (result.status !== 422) await this.#announce(address, old);
      return result;
    }

    const isReviewed = write.verb === "create" || (write.verb !== "delete" && !write.subresource);
    const next = result.value && isReviewed ? await this.#admit(address, result.value, old, author) : result;
    if (!next.ok) return next;
    if (old && next.value && digest(old) === digest(next.value))
      return { ok: true, value: { object: old, hasChanged: false } };
    const resourceVersion = String(++this.#version);
    const object = next.value && { ...next.value, metadata: { ...next.value.metadata, resourceVersion } };
    overlay.put(write.resource, write.target, object);
    await this.#announce(address, object);
    return { ok: true, value: { object, hasChanged: true } };
  }

  /** Runs the scopes until none has anything left to do. Answers false where it had to stop before that. */
  async settle(isTimeShort: () => boolean): Promise<boolean> {
    this.isTimeShort = isTimeShort;
    while (++this.round <= MAX_ROUNDS && !isTimeShort()) {
      const stirred = [...this.simulations.values()].filter(({ isQuiet, fault }) => !isQuiet && !fault);
      if (stirred.length === 0) return true;
      await Promise.all(stirred.map((simulation) => simulation.step()));
      // The embedded host runs its passes on this same thread.
      await yieldToOthers();
    }
    return false;
  }

  async #admit(address: Address, object: Whole, old: Whole | undefined, author?: Engine): Promise<Answer<Whole>> {
    const { cluster, resource, namespace } = address;
    const scopes = (await this.fleet.near(address)).filter(
      ({ scope, obstacle }) =>
        scope.cluster === cluster && controllerOf(scope).webhooks && scope.engine !== author && !obstacle,
    );
    if (old && scopes.length === 0) return { ok: true, value: object };
    const home = namespace ? await (await this.cluster(cluster)).find(NAMESPACES, { name: namespace }) : undefined;
    if (home?.ok && !home.value) return refusal(404, `namespace ${namespace} does not exist`);
    const namespaceLabels = home?.ok ? home.value?.metadata.labels : undefined;
    return reviewed(scopes, { resource, object, old, namespaceLabels });
  }

  async #announce(address: Address, object: Whole | undefined): Promise<void> {
    for (const { start, watch } of await this.watchersOf(address)) {
      const isReadable = watch.metadataOnly || watch.resource.apiVersion === address.resource.apiVersion;
      if (start.obstacle) continue;
      if (isReadable) this.join(start).see(watch, address, object, String(this.#version));
      else this.blindSpots.add(inOtherVersion(address, start.scope, watch));
    }
  }
}
