/** Shares one load among concurrent callers, and keeps no failure. */
export class Kept<T> {
  readonly #load: () => Promise<T>;
  #last: { at: number; value: Promise<T> } | undefined;

  constructor(load: () => Promise<T>) {
    this.#load = load;
  }

  get(now: number, keepMs: number): Promise<T> {
    if (this.#last && now - this.#last.at < keepMs) return this.#last.value;
    const value = this.#load();
    this.#last = { at: now, value };
    value.catch(() => this.forget());
    return value;
  }

  forget(): void {
    this.#last = undefined;
  }
}
