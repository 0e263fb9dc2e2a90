export const EPOCH = Date.parse("2026-01-01T00:00:00Z");

/** A tick comes only once no promise has anything left to do, and it costs no turn of the event loop. */
const promisesSettle = () => new Promise((resolve) => process.nextTick(resolve));

/** Virtual time. One step runs at a time, in order of time and then of arrival. */
export class Scheduler {
  now = EPOCH;
  steps = 0;
  /** The next step is last. */
  #agenda = [];
  #failure;

  /** Returns a function that calls the step off. */
  after(delay, run) {
    const step = { at: this.now + Math.ceil(Math.max(0, delay)), run };
    this.#agenda.splice(this.#agenda.findLastIndex(({ at }) => at > step.at) + 1, 0, step);
    return () => void (step.run = undefined);
  }

  /** Makes `runFor` throw. A check cannot throw by itself, since the code under test would catch that. */
  fail(error) {
    this.#failure ??= error;
  }

  async runFor(duration) {
    const end = this.now + duration;
    await promisesSettle();
    while (!this.#failure && this.#agenda.at(-1)?.at <= end) {
      const { at, run } = this.#agenda.pop();
      if (!run) continue;
      this.now = at;
      this.steps++;
      run();
      await promisesSettle();
    }
    if (this.#failure) throw this.#failure;
    this.now = end;
  }
}
