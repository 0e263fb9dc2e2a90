import { LIMITS } from "#engines/sync/limits.ts";
import { Flaw } from "#engines/sync/manifests/flaw.ts";
import type { Token } from "./lexer.ts";

/** A parser's place among the tokens of a template. */
export class Cursor {
  readonly #tokens: readonly Token[];
  #index = 0;
  #depth = 0;

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
  }

  peek(ahead = 0): Token {
    return this.#tokens[this.#index + ahead] ?? { type: "end", text: "", line: this.#tokens.at(-1)?.line ?? 1 };
  }

  next(): Token {
    const token = this.peek();
    this.#index++;
    return token;
  }

  /** Whether a keyword or a symbol comes next. */
  sees(text: string, ahead = 0): boolean {
    const token = this.peek(ahead);
    return token.text === text && (token.type === "name" || token.type === "symbol");
  }

  /** Passes these keywords or symbols, if they come next. */
  takes(...texts: string[]): boolean {
    const seen = texts.every((text, ahead) => this.sees(text, ahead));
    if (seen) this.#index += texts.length;
    return seen;
  }

  expect(text: string): void {
    if (!this.takes(text)) throw this.unexpected(`"${text}"`);
  }

  name(): string {
    if (this.peek().type !== "name") throw this.unexpected("a name");
    return this.next().text;
  }

  close(): void {
    if (this.peek().type !== "close") throw this.unexpected("the end of the tag");
    this.next();
  }

  /** The items up to a closing bracket, which a comma may precede. */
  listUntil<T>(bracket: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.takes(bracket)) {
      items.push(item());
      if (!this.sees(bracket)) this.expect(",");
    }
    return items;
  }

  nested<T>(parse: () => T): T {
    if (++this.#depth > LIMITS.nesting) {
      throw new Flaw(`it is over the limit of ${LIMITS.nesting} levels of nesting`, this.peek());
    }
    const parsed = parse();
    this.#depth--;
    return parsed;
  }

  unexpected(wanted: string): Flaw {
    const { type, text, line } = this.peek();
    const found = { close: "the end of the tag", end: "the end of the template", string: "a string" }[type as string];
    return new Flaw(`expected ${wanted}, and found ${found ?? `"${text}"`}`, { line });
  }
}
