/** A value that is loaded again when it is too old. Concurrent callers share one load, and a failure is not cached. */
export class Cached<T> {
  readonly #load: () => Promise<T>;
  #last: { at: number; value: Promise<T> } | undefined;

  constructor(load: () => Promise<T>) {
    this.#load = load;
  }

  get(now: number, maxAgeMs: number): Promise<T> {
    if (this.#last && now - this.#last.at < maxAgeMs) return this.#last.value;
    const value = this.#load();
    this.#last = { at: now, value };
    value.catch(() => this.forget());
    return value;
  }

  forget(): void {
    this.#last = undefined;
  }
}
