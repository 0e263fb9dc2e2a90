import type { JournalRecord } from "#journal/records.ts";
import type { Clock } from "#journal/store.ts";

type Lane = "claims" | "writes" | "tasks";

/** A plan is taken in slices, so that what is sent was decided moments ago. */
const CAPACITY: Record<Lane, number> = { claims: 500, writes: 200, tasks: 50 };
/** With this many done, the next slice is decided while the rest of this one keeps the API server busy. */
const WORTH_A_PASS = 400;

/** Writes and tasks run while later passes decide, so that one slow object delays only itself. */
export class InFlight {
  readonly #busy = new Set<string>();
  readonly #running = { claims: 0, writes: 0, tasks: 0 };
  #finished: { subject: string; result: PromiseSettledResult<JournalRecord[]> }[] = [];
  #onEnough = () => {};

  /** A subject stays busy until its records are collected, so nothing is decided for it from the older state. */
  isBusy(subject: string): boolean {
    return this.#busy.has(subject);
  }

  get isEmpty(): boolean {
    return this.#busy.size === 0;
  }

  get size(): number {
    return this.#busy.size;
  }

  count(lane: Lane): number {
    return this.#running[lane];
  }

  room(lane: Lane): number {
    return CAPACITY[lane] - this.#running[lane];
  }

  start(lane: Lane, subject: string, work: Promise<JournalRecord[]>): void {
    this.#busy.add(subject);
    this.#running[lane]++;
    void Promise.allSettled([work]).then(([result]) => {
      this.#running[lane]--;
      this.#finished.push({ subject, result });
      if (this.#hasEnough) this.#onEnough();
    });
  }

  /** Waits until enough has finished or the time is up. The caller journals the records before it decides again. */
  async collect(clock: Clock, patienceMs: number): Promise<JournalRecord[]> {
    if (!this.#hasEnough) {
      const enough = new AbortController();
      this.#onEnough = () => enough.abort();
      await clock.sleep(patienceMs, enough.signal);
    }
    return this.#finished.splice(0).flatMap(({ subject, result }) => {
      this.#busy.delete(subject);
      if (result.status === "rejected") throw result.reason;
      return result.value;
    });
  }

  get #hasEnough(): boolean {
    return this.#finished.length >= Math.min(this.#busy.size, WORTH_A_PASS);
  }
}
