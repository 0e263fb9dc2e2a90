/** Something wrong with a file. Its message quotes no value, since a template may have taken one from a secret. */
export class FileProblem extends Error {
  line: number | undefined;
  /** The value at issue, for where no secret was read. */
  readonly detail: string | undefined;

  constructor(message: string, { line, detail }: { line?: number | undefined; detail?: string | undefined } = {}) {
    super(message);
    this.line = line;
    this.detail = detail;
  }

  /** The same problem, under a heading that says what it prevents. */
  under(heading: string): FileProblem {
    return new FileProblem(`${heading}: ${this.message}`, this);
  }

  get withDetail(): string {
    return this.detail === undefined ? this.message : `${this.message}: ${this.detail.slice(0, 300)}`;
  }
}

/** Gives a problem as a value. Any other error is not the file's fault, and passes through. */
export function attempt<T>(work: () => T): T | FileProblem {
  try {
    return work();
  } catch (error) {
    if (error instanceof FileProblem) return error;
    throw error;
  }
}
