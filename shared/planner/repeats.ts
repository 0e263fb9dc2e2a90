const MAX_TRIES = 3;

/** Stands in for the runtime's backoff: what keeps failing, or keeps being done to no avail, is given up. */
export class Repeats {
  readonly #last = new Map<string, { hash: string; tries: number }>();

  allows(subject: string, hash: string): boolean {
    const last = this.#last.get(subject);
    return last?.hash !== hash || last.tries < MAX_TRIES;
  }

  /** Answers whether that was the last try. */
  count(subject: string, hash: string): boolean {
    const last = this.#last.get(subject);
    this.#last.set(subject, { hash, tries: last?.hash === hash ? last.tries + 1 : 1 });
    return !this.allows(subject, hash);
  }

  giveUp(subject: string, hash: string): void {
    this.#last.set(subject, { hash, tries: MAX_TRIES });
  }
}
