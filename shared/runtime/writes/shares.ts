import { groupBy } from "#util/group-by.ts";

/** Cluster-scoped objects share the place of one namespace. */
export type Namespace = string | undefined;

/** A namespace with this many under way is flooding. */
const FLOOD = 8;
/** How many each other namespace may then have under way, however full the pool is. */
const RESERVED = 2;

/** How many requests of each kind a flooding namespace may send at once while it yields to another. */
const WHILE_YIELDING = 2;

/** Counts what each namespace has under way in one pool, and keeps a flood from taking all the room. */
export class Shares {
  readonly #capacity: number;
  readonly #counts = new Map<Namespace, number>();
  #total = 0;
  #floods = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get total(): number {
    return this.#total;
  }

  get isFlooded(): boolean {
    return this.#floods > 0;
  }

  floods(namespace: Namespace): boolean {
    return this.of(namespace) >= FLOOD;
  }

  of(namespace: Namespace): number {
    return this.#counts.get(namespace) ?? 0;
  }

  /** The reserved places lie beyond the capacity, and are as many again at most. */
  get hasRoomForAny(): boolean {
    return this.#total < (this.isFlooded ? 2 : 1) * this.#capacity;
  }

  hasRoomFor(namespace: Namespace): boolean {
    return this.#total < this.#capacity || (this.hasRoomForAny && this.of(namespace) < RESERVED);
  }

  add(namespace: Namespace, amount: 1 | -1): void {
    const before = this.of(namespace);
    const after = before + amount;
    if (after === 0) this.#counts.delete(namespace);
    else this.#counts.set(namespace, after);
    this.#total += amount;
    this.#floods += Number(after >= FLOOD) - Number(before >= FLOOD);
  }

  /** Those that have room, with namespaces taking turns. Each namespace's own keep their order. */
  choose<T>(items: readonly T[], namespaceOf: (item: T) => Namespace): T[] {
    const ranked = [...groupBy(items, namespaceOf)].flatMap(([namespace, own]) =>
      own.slice(0, this.#capacity).map((item, index) => ({ item, namespace, turn: this.of(namespace) + index })),
    );
    const chosen: typeof ranked = [];
    for (const next of ranked.sort((a, b) => a.turn - b.turn)) {
      if (!this.hasRoomFor(next.namespace)) break;
      this.add(next.namespace, 1);
      chosen.push(next);
    }
    for (const { namespace } of chosen) this.add(namespace, -1);
    return chosen.map(({ item }) => item);
  }
}

/** Limits how many requests are sent at once. Those that wait go with their namespaces taking turns. */
export class SharedLimit {
  readonly #shares: Shares;
  readonly #mustYield: (namespace: Namespace) => boolean;
  /** The namespace whose turn is next comes first. */
  readonly #waiting = new Map<Namespace, (() => void)[]>();

  constructor(concurrency: number, mustYield: (namespace: Namespace) => boolean) {
    this.#shares = new Shares(concurrency);
    this.#mustYield = mustYield;
  }

  async run<T>(namespace: Namespace, work: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      if (!this.#waiting.get(namespace)?.push(start)) this.#waiting.set(namespace, [start]);
      this.#startNext(namespace);
    });
    try {
      return await work();
    } finally {
      this.#shares.add(namespace, -1);
      // One that starts goes to the end of the map, and so is visited again.
      for (const next of this.#waiting.keys()) if (!this.#startNext(next) && !this.#shares.hasRoomForAny) break;
    }
  }

  #startNext(namespace: Namespace): boolean {
    const queue = this.#waiting.get(namespace);
    if (!queue || !this.#shares.hasRoomFor(namespace)) return false;
    if (this.#shares.of(namespace) >= WHILE_YIELDING && this.#mustYield(namespace)) return false;
    this.#shares.add(namespace, 1);
    queue.shift()?.();
    this.#waiting.delete(namespace);
    if (queue.length > 0) this.#waiting.set(namespace, queue);
    return true;
  }
}
