import { Journal } from "#journal/journal.ts";
import type { Snapshot } from "#journal/snapshot.ts";
import type { Store } from "#journal/store.ts";
import { countingFor } from "#runtime/counters.ts";
import type { Scope } from "#runtime/scopes.ts";

/** Counted in facts and tasks. With a limit on scopes, a fleet just above it would be read afresh on every poll. */
const MAX_WEIGHT = 250_000;
const WEIGHT_OF_EMPTY = 10;

/** The journals that the function keeps in memory between requests. */
export class JournalCache {
  readonly #store: Store;
  /** The least recently used first. */
  readonly #entries = new Map<string, { journal: Journal; weight: number }>();
  #weight = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  async read({ id, engine }: Scope): Promise<Snapshot> {
    const { journal } = this.#entries.get(id) ?? this.#put(id, new Journal(this.#store, id, countingFor(engine)));
    await journal.catchUp();
    this.#put(id, journal);
    for (const oldest of this.#entries.keys()) {
      if (this.#weight <= MAX_WEIGHT || oldest === id) break;
      this.#drop(oldest);
    }
    return journal.snapshot;
  }

  #put(id: string, journal: Journal) {
    this.#drop(id);
    const { watches, tasks } = journal.snapshot;
    const facts = [...watches.values()].reduce((sum, { objects }) => sum + objects.size, 0);
    const entry = { journal, weight: WEIGHT_OF_EMPTY + facts + tasks.size };
    this.#entries.set(id, entry);
    this.#weight += entry.weight;
    return entry;
  }

  #drop(id: string): void {
    this.#weight -= this.#entries.get(id)?.weight ?? 0;
    this.#entries.delete(id);
  }
}
