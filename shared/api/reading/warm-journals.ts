import { Journal } from "#journal/journal.ts";
import type { Snapshot } from "#journal/snapshot.ts";
import type { Store } from "#journal/store.ts";
import { countingFor } from "#runtime/counters.ts";
import type { Scope } from "#runtime/scopes.ts";

/** In facts and task saved progress. A limit in scopes would have a fleet just above it read from cold on every poll. */
const MAX_WEIGHT = 250_000;
const WEIGHT_OF_EMPTY = 10;

/** The journals that a warm function keeps between requests. */
export class WarmJournals {
  readonly #store: Store;
  /** The least recently used first. */
  readonly #kept = new Map<string, { journal: Journal; weight: number }>();
  #weight = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  async read({ id, engine }: Scope): Promise<Snapshot> {
    const { journal } = this.#kept.get(id) ?? this.#keep(id, new Journal(this.#store, id, countingFor(engine)));
    await journal.catchUp();
    this.#keep(id, journal);
    for (const oldest of this.#kept.keys()) {
      if (this.#weight <= MAX_WEIGHT || oldest === id) break;
      this.#drop(oldest);
    }
    return journal.snapshot;
  }

  #keep(id: string, journal: Journal) {
    this.#drop(id);
    const { watches, tasks } = journal.snapshot;
    const facts = [...watches.values()].reduce((sum, { objects }) => sum + objects.size, 0);
    const kept = { journal, weight: WEIGHT_OF_EMPTY + facts + tasks.size };
    this.#kept.set(id, kept);
    this.#weight += kept.weight;
    return kept;
  }

  #drop(id: string): void {
    this.#weight -= this.#kept.get(id)?.weight ?? 0;
    this.#kept.delete(id);
  }
}
