import pLimit from "p-limit";
import { HttpError } from "#http/errors.ts";
import type { Sight } from "#insight";
import { type Heartbeat, readHeartbeat } from "#journal/heartbeat.ts";
import { snapshotAt } from "#journal/past.ts";
import type { Snapshot } from "#journal/snapshot.ts";
import { messageOf } from "#kube/errors.ts";
import { didYouMean } from "#kube/nearest.ts";
import { formatTime } from "#kube/time.ts";
import { sentence } from "#kube/words.ts";
import type { Ports } from "#runtime/ports.ts";
import { allScopes, clustersOf, type Scope } from "#runtime/scopes.ts";
import type { Caller } from "../caller.ts";
import { ageOf, type Freshness, freshnessOf } from "./freshness.ts";
import type { Age } from "../route.ts";
import { sightOf } from "./sight.ts";
import type { WarmJournals } from "./warm-journals.ts";

const CONCURRENCY = 16;

/** One scope as it stands. Another request may move the snapshot on, so use it before the next `await`, or copy it. */
export interface Reading extends Freshness {
  scope: Scope;
  snapshot: Snapshot;
  sight: Sight;
}

/** A scope that could not be read or shown. The cause may name anyone's object. */
export interface Fault {
  scope: Scope;
  cause: string;
}

/** Reads scopes for one request. */
export class Reader {
  readonly #ports: Ports;
  readonly #warm: WarmJournals;
  readonly #heartbeats = new Map<string, Promise<Heartbeat | undefined>>();
  #asOf = Infinity;

  constructor(ports: Ports, warm: WarmJournals) {
    this.#ports = ports;
    this.#warm = warm;
  }

  /** That of the oldest scope read so far. */
  get age(): Age {
    return ageOf(this.#asOf === -Infinity ? undefined : this.#asOf, this.#ports.clock.now());
  }

  /** Refuses a name that is not registered, so that a typo never reads as an empty fleet. */
  async scopes({ cluster, engine }: { cluster?: string; engine?: string } = {}): Promise<Scope[]> {
    const clusters = (await this.#ports.registry.clusters()).map(({ name }) => name);
    requireKnown("cluster", cluster, clusters);
    const engines = this.#ports.engines.map(({ name }) => name);
    requireKnown("engine", engine, engines);
    return (await allScopes(this.#ports)).filter(
      (scope) => scope.cluster === (cluster ?? scope.cluster) && scope.engine.name === (engine ?? scope.engine.name),
    );
  }

  readAll(scopes: readonly Scope[]): Promise<Reading[]> {
    return pLimit(CONCURRENCY).map(scopes, (scope) => this.read(scope));
  }

  /** Looks at each scope as soon as it is read. One that fails is left out, so that the others are still shown. */
  async survey<T>(scopes: readonly Scope[], look: (reading: Reading) => T): Promise<{ seen: T[]; faults: Fault[] }> {
    const results = await pLimit(CONCURRENCY).map(scopes, (scope) =>
      this.read(scope)
        .then((reading) => ({ seen: [look(reading)], faults: [] }))
        .catch((error: unknown) => ({ seen: [], faults: [this.#faultOf(scope, error)] })),
    );
    return { seen: results.flatMap(({ seen }) => seen), faults: results.flatMap(({ faults }) => faults) };
  }

  async read(scope: Scope): Promise<Reading> {
    // Before the journal, which then holds whatever the bridges had sent by these heartbeats.
    const heartbeats = await Promise.all(clustersOf(scope).map((cluster) => this.#heartbeatOf(cluster)));
    const snapshot = await this.#warm.read(scope);
    const now = this.#ports.clock.now();
    const freshness = freshnessOf(scope, snapshot, heartbeats);
    this.#asOf = Math.min(this.#asOf, freshness.asOf ?? -Infinity);
    return { scope, snapshot, sight: sightOf(scope, snapshot, now), ...freshness };
  }

  /** The scope as it stood then. Refuses a moment that the journal no longer holds. */
  async readAt(scope: Scope, at: number): Promise<Pick<Reading, "scope" | "snapshot" | "sight">> {
    const past = await snapshotAt(this.#ports, scope.id, at);
    if ("earliest" in past) {
      const earliest = formatTime(past.earliest);
      throw new HttpError(
        410,
        `The journal of ${scope.id} can be replayed only from ${earliest}. Ask for a later time.`,
      );
    }
    this.#asOf = Math.min(this.#asOf, at);
    return { scope, snapshot: past.snapshot, sight: sightOf(scope, past.snapshot, at) };
  }

  #heartbeatOf(cluster: string): Promise<Heartbeat | undefined> {
    const heartbeat = this.#heartbeats.get(cluster) ?? readHeartbeat(this.#ports, cluster);
    this.#heartbeats.set(cluster, heartbeat);
    return heartbeat;
  }

  #faultOf(scope: Scope, error: unknown): Fault {
    const cause = messageOf(error);
    this.#ports.log.error("A scope cannot be shown", { scope: scope.id, cause });
    this.#asOf = -Infinity;
    return { scope, cause };
  }
}

export function describeFault({ scope, cause }: Fault, { namespaces }: Caller): string {
  return `Tender cannot show ${scope.id}. ${namespaces ? "The cause is in its log." : sentence(cause)}`;
}

function requireKnown(what: string, name: string | undefined, known: readonly string[]): void {
  if (name === undefined || known.includes(name)) return;
  throw new HttpError(404, `There is no ${what} named ${name}.${didYouMean(name, known)}`);
}
