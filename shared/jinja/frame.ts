import { count, LIMITS } from "#engines/sync/limits.ts";
import { type Exact, isList, isMap } from "#engines/sync/manifests/exact.ts";
import { Flaw } from "#engines/sync/manifests/flaw.ts";
import { limitSize, Undefined, type Value } from "./values.ts";

/** Reading this many characters costs one step. */
const CHARACTERS_PER_STEP = 32;

/** One rendering: what it has cost, and where it is. */
export class Run {
  line = 1;
  readonly #documentAt: (path: string) => Exact | undefined;
  #steps = 0;

  constructor(documentAt: (path: string) => Exact | undefined) {
    this.#documentAt = documentAt;
  }

  get isSpent(): boolean {
    return this.#steps > LIMITS.templateSteps;
  }

  spend(steps: number): void {
    this.#steps += steps;
    if (this.isSpent) throw new Flaw(`it is over the limit of ${count(LIMITS.templateSteps)} steps`);
  }

  /** Pays for reading all of a value. A list may hold another many times over, so its length says too little. */
  weigh<T extends Value>(value: T): T {
    limitSize(this.#charactersIn(value, 0));
    return value;
  }

  #charactersIn(value: Value, depth: number): number {
    if (depth > LIMITS.nesting)
      throw new Flaw(`it builds a value over the limit of ${LIMITS.nesting} levels of nesting`);
    if (typeof value === "string" || typeof value === "bigint") {
      const { length } = String(value);
      this.spend(1 + length / CHARACTERS_PER_STEP);
      return length;
    }
    this.spend(1);
    const parts = isList(value) ? value : isMap(value) ? Object.entries(value).flat() : [];
    return parts.reduce<number>((sum, part) => sum + this.#charactersIn(part, depth + 1), 0);
  }

  /** The document that a `$ref` stands for. References form cycles, so each is followed only when it is reached. */
  follow(value: Exact): Exact {
    if (!isMap(value) || typeof value.$ref !== "string") return value;
    const document = this.#documentAt(value.$ref);
    if (document === undefined) throw new Flaw("a $ref names no document", { detail: value.$ref });
    return document;
  }
}

export class Frame {
  readonly run: Run;
  readonly #names: Map<string, Value>;
  readonly #outer: Frame | undefined;

  constructor(run: Run, names: Iterable<readonly [string, Value]>, outer?: Frame) {
    this.run = run;
    this.#names = new Map(names);
    this.#outer = outer;
  }

  inner(names: Iterable<readonly [string, Value]> = []): Frame {
    return new Frame(this.run, names, this);
  }

  get(name: string): Value {
    const value = this.#names.get(name);
    if (value !== undefined) return value;
    return this.#outer ? this.#outer.get(name) : new Undefined(name);
  }

  set(name: string, value: Value): void {
    this.#names.set(name, value);
  }
}
