import type { Watch } from "#contract/engine.ts";
import { HttpError } from "#http/errors.ts";
import { BundleReader } from "#journal/bundles.ts";
import { emptySnapshot, type Snapshot } from "#journal/snapshot.ts";
import { type PublishedWatch, readSummary } from "#journal/summary.ts";
import { messageOf } from "#util/errors.ts";
import type { Json } from "#util/json.ts";
import { newClientset } from "#runtime/tasks/cluster-io.ts";
import { isNeeded, notServedNote } from "#runtime/watches/refresh.ts";
import { controllerOf, controllerOrDefault, type Scope } from "#runtime/scopes.ts";
import { factsOf } from "#runtime/reconcile/view.ts";
import type { Caller } from "#api/caller.ts";
import { Fault, type Reader } from "#api/reading/reader.ts";
import type { Context } from "#api/route.ts";
import { type Address, isWatching, type Watched } from "./address.ts";
import { LiveCluster } from "./live-cluster.ts";

/** A scope as it stood when the plan first needed it. */
export interface Start {
  scope: Scope;
  snapshot: Snapshot;
  watches: Watch[];
  /** What its webhooks go by. */
  summary: Json | undefined;
  mode: string;
  /** Why its engine cannot decide, if it cannot. */
  obstacle: string | undefined;
}

/** A scope that cannot be read, and what it last said that it watches. Where even that is unknown, it may be anything. */
interface Unreadable {
  fault: Fault;
  watched: Watched[] | undefined;
}

/** What both runs of a plan start from. It reads a scope or reaches a cluster only once a run needs that. */
export class Fleet {
  readonly scopes: readonly Scope[];
  readonly caller: Caller;
  readonly now: number;
  readonly bundles: BundleReader;
  readonly reader: Reader;
  /** On the scopes that cannot be read, and may watch an object that a run has touched. */
  readonly blindSpots = new Set<string>();
  readonly #context: Context;
  readonly #signal: AbortSignal;
  readonly #starts = new Map<Scope, Promise<Start | Unreadable>>();
  readonly #clusters = new Map<string, Promise<LiveCluster>>();
  /** So that a change to a hub does not read the journal of each of its members. */
  readonly #hubWatches: { scope: Scope; watch: Watch }[];

  constructor(context: Context, scopes: readonly Scope[], signal: AbortSignal) {
    this.scopes = scopes;
    this.caller = context.caller;
    this.now = context.ports.clock.now();
    this.bundles = new BundleReader(context.ports.table);
    this.reader = context.reader;
    this.#context = context;
    this.#signal = signal;
    this.#hubWatches = scopes
      .filter(({ hub }) => hub !== undefined)
      .flatMap((scope) =>
        controllerOrDefault(scope)
          .watches(factsOf(emptySnapshot(), scope))
          .map((watch) => ({ scope, watch })),
      )
      .filter(({ watch }) => watch.resource.on === "hub");
  }

  cluster(name: string): Promise<LiveCluster> {
    const live = this.#clusters.get(name) ?? this.#connect(name);
    this.#clusters.set(name, live);
    return live;
  }

  /** The scopes that may be watching the object. */
  async near(address: Address): Promise<Start[]> {
    const own = this.scopes.filter(({ cluster }) => cluster === address.cluster);
    const members = this.#hubWatches.filter(({ scope, watch }) => isWatching(scope, watch, address));
    const scopes = new Set([...own, ...members.map(({ scope }) => scope)]);
    const starts = await Promise.all([...scopes].map((scope) => this.#start(scope)));
    for (const { fault, watched } of starts.filter((start) => "fault" in start)) {
      if (watched?.some((watch) => isWatching(fault.scope, watch, address)) ?? true) this.blindSpots.add(fault.message);
    }
    return starts.filter((start) => "scope" in start);
  }

  /** Of the scopes that the runs have needed. */
  async faults(): Promise<Fault[]> {
    return (await Promise.all(this.#starts.values())).flatMap((one) => ("fault" in one ? one.fault : []));
  }

  #start(scope: Scope): Promise<Start | Unreadable> {
    const start = this.#starts.get(scope) ?? this.#tryToRead(scope);
    this.#starts.set(scope, start);
    return start;
  }

  async #tryToRead(scope: Scope): Promise<Start | Unreadable> {
    const start = await this.reader.attempt(scope, () => this.#read(scope));
    if (!(start instanceof Fault)) return start;
    const summary = await readSummary(this.#context.ports.table, scope.id).catch(() => undefined);
    return { fault: start, watched: summary?.watches.map(watchedBy) };
  }

  async #read(scope: Scope): Promise<Start> {
    const { reader, ports } = this.#context;
    const published = controllerOf(scope).webhooks && (await readSummary(ports.table, scope.id));
    const { snapshot: shared, statusView, asOf } = await reader.read(scope);
    const snapshot = copyOf(shared);
    const facts = factsOf(snapshot, scope);
    const watches = controllerOf(scope).watches(facts);
    const obstacle =
      asOf === undefined
        ? `${scope.id} has not listed its cluster yet. For the cause, run: tender status`
        : notServedNote(scope, facts, watches.filter(isNeeded))?.message;
    return {
      scope,
      snapshot,
      watches,
      summary: published?.engine,
      mode: statusView.mode,
      obstacle,
    };
  }

  async #connect(name: string): Promise<LiveCluster> {
    const { ports } = this.#context;
    const api = await ports.connect(name).catch((error: unknown) => {
      ports.log.warn("A plan has no credentials for a cluster", { cluster: name, cause: messageOf(error) });
      throw new HttpError(
        502,
        `Tender has no usable read-only credentials for cluster ${name}. The cause is in its log.`,
      );
    });
    return new LiveCluster(newClientset(api, ports.clock, this.#signal));
  }
}

function watchedBy({ on, apiVersion, plural, namespace, name, follows }: PublishedWatch): Watched {
  return { resource: { on, apiVersion, plural }, namespace, name, follows: follows && new Set(follows) };
}

/**
 * Facts are immutable, so they are shared. The copy has no mode, and no open claims: a run that repeats one finds
 * its target changed if it had landed.
 */
export function copyOf({ watches, tasks, notes, bundles }: Snapshot): Snapshot {
  return {
    ...emptySnapshot(),
    watches: new Map([...watches].map(([id, { objects, list }]) => [id, { objects: new Map(objects), list }])),
    tasks: new Map(tasks),
    notes: new Map(notes),
    bundles: new Map(bundles),
  };
}
