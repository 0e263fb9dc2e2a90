import { own } from "#util/json.ts";
import type { Exact, ExactMap } from "./exact.ts";
import {
  type Expression,
  followedBy,
  parseExpression,
  parseFilter,
  parseFilters,
  parseOr,
  parseTuple,
} from "./expressions.ts";
import type { Frame } from "./frame.ts";
import type { Cursor } from "./lexer.ts";
import { LIMITS } from "./limits.ts";
import { update } from "./members.ts";
import { FileProblem } from "./problem.ts";
import { base64 } from "./python.ts";
import { dedent } from "./strings.ts";
import { checkArguments, data, isTrue, itemsOf, limitSize, map, text, Undefined, type Value } from "./values.ts";

type Statement = (frame: Frame) => string;

/** Everything up to one of the closing tags, whose name is left to be read. With none, up to the template's end. */
export function parseBody(cursor: Cursor, ...closers: string[]): Statement {
  const parts: { line: number; statement: Statement }[] = [];
  for (let token = cursor.next(); ; token = cursor.next()) {
    if (token.type === "end" && closers.length > 0) throw cursor.unexpected(`the tag ${closers.at(-1)}`);
    if (token.type === "end" || (token.type === "tag" && closers.some((closer) => cursor.sees(closer)))) break;
    const { type, text: literal, line } = token;
    const statement = type === "text" ? () => literal : type === "print" ? parsePrint(cursor) : parseTag(cursor);
    parts.push({ line, statement });
  }
  return (frame) => {
    let output = "";
    for (const { line, statement } of parts) {
      frame.rendering.line = line;
      frame.rendering.spend(1);
      output += statement(frame);
      limitSize(output.length);
    }
    return output;
  };
}

function parsePrint(cursor: Cursor): Statement {
  const value = parseTuple(cursor);
  cursor.close();
  return (frame) => text(frame.rendering.charge(value(frame)));
}

function parseTag(cursor: Cursor): Statement {
  const { line } = cursor.peek();
  const name = cursor.name();
  const parse = own(TAGS, name);
  if (parse) return cursor.nested(() => parse(cursor));
  const isEndTag = /^(?:end|el)/.test(name);
  throw new FileProblem(`the tag ${name} ${isEndTag ? "closes nothing that is open" : "is not supported"}`, { line });
}

/** Closes the opening tag, and reads up to and including the closing one. */
function parseBlock(cursor: Cursor, closer: string): Statement {
  cursor.close();
  const body = parseBody(cursor, closer);
  cursor.expect(closer);
  cursor.close();
  return body;
}

/** Reads the end of an `if` or a `for`, with its `else` if it has one. */
function parseElse(cursor: Cursor, closer: string): Statement {
  if (cursor.takes("else")) return parseBlock(cursor, closer);
  cursor.expect(closer);
  cursor.close();
  return () => "";
}

function parseIf(cursor: Cursor): Statement {
  const branches: { line: number; condition: Expression; body: Statement }[] = [];
  do {
    const [{ line }, condition] = [cursor.peek(), parseTuple(cursor, parseOr)];
    cursor.close();
    branches.push({ line, condition, body: parseBody(cursor, "elif", "else", "endif") });
  } while (cursor.takes("elif"));
  const otherwise = parseElse(cursor, "endif");
  return (frame) => {
    const taken = branches.find(({ line, condition }) => {
      frame.rendering.line = line;
      frame.rendering.spend(1);
      return isTrue(condition(frame));
    });
    return (taken?.body ?? otherwise)(frame);
  };
}

type Target = (frame: Frame, value: Value) => void;

/** A name, a field of a `namespace()`, or several names that unpack a list. */
function parseTarget(cursor: Cursor): Target {
  const targets = [parseSingleTarget(cursor)];
  while (cursor.takes(",")) targets.push(parseSingleTarget(cursor));
  return (frame, value) => {
    if (targets.length === 1) return targets[0]?.(frame, value);
    const items = itemsOf(frame.rendering.charge(data(value)));
    if (items.length !== targets.length) throw new FileProblem(`expected ${targets.length} values to unpack`);
    for (const [index, item] of items.entries()) targets[index]?.(frame, frame.rendering.follow(item));
  };
}

function parseSingleTarget(cursor: Cursor): Target {
  if (cursor.takes("(")) {
    const inner = cursor.nested(() => parseTarget(cursor));
    cursor.expect(")");
    return inner;
  }
  const name = cursor.name();
  if (!cursor.takes(".")) return (frame, value) => frame.set(name, value);
  const field = cursor.name();
  return (frame, value) => void update(map(data(frame.get(name))), { [field]: data(value) });
}

function loopAt(items: readonly Exact[], index: number): ExactMap {
  const { length } = items;
  return {
    index: index + 1,
    index0: index,
    revindex: length - index,
    revindex0: length - index - 1,
    first: index === 0,
    last: index === length - 1,
    length,
    ...(index > 0 && { previtem: items[index - 1] ?? null }),
    ...(index < length - 1 && { nextitem: items[index + 1] ?? null }),
  };
}

function parseFor(cursor: Cursor): Statement {
  const target = parseTarget(cursor);
  cursor.expect("in");
  const source = parseTuple(cursor, parseOr);
  const condition = cursor.takes("if") ? parseExpression(cursor) : undefined;
  cursor.close();
  const [body, otherwise] = [parseBody(cursor, "else", "endfor"), parseElse(cursor, "endfor")];

  return (frame) => {
    const scopeOf = (item: Exact) => {
      const inner = frame.inner();
      frame.rendering.spend(1);
      target(inner, frame.rendering.follow(item));
      return inner;
    };
    const items = itemsOf(data(source(frame))).filter((item) => !condition || isTrue(condition(scopeOf(item))));
    return items.reduce<string>(
      (output, item, index) => {
        limitSize(output.length);
        return output + body(scopeOf(item).inner([["loop", loopAt(items, index)]]));
      },
      items.length === 0 ? otherwise(frame.inner()) : "",
    );
  };
}

function parseSet(cursor: Cursor): Statement {
  const target = parseTarget(cursor);
  const value = cursor.takes("=") ? parseClosed(cursor) : parseFiltered(cursor, parseFilters(cursor), "endset");
  return (frame) => {
    target(frame, value(frame));
    return "";
  };
}

function parseClosed(cursor: Cursor): Expression {
  const value = parseTuple(cursor);
  cursor.close();
  return value;
}

function parseFiltered(cursor: Cursor, filters: ReturnType<typeof parseFilters>, closer: string): Expression {
  const body = parseBlock(cursor, closer);
  return followedBy((frame) => body(frame.inner()), filters);
}

function parseWith(cursor: Cursor): Statement {
  const bindings: [string, Expression][] = [];
  while (cursor.peek().type === "name") {
    const name = cursor.name();
    cursor.expect("=");
    bindings.push([name, parseExpression(cursor)]);
    cursor.takes(",");
  }
  const body = parseBlock(cursor, "endwith");
  return (frame) => body(frame.inner(bindings.map(([name, value]) => [name, value(frame)])));
}

function parseMacro(cursor: Cursor): Statement {
  const macro = cursor.name();
  cursor.expect("(");
  const parameters = cursor.listUntil(")", () => {
    const name = cursor.name();
    return { name, fallback: cursor.takes("=") ? parseExpression(cursor) : () => new Undefined(name) };
  });
  const [names, body] = [parameters.map(({ name }) => name), parseBlock(cursor, "endmacro")];
  return (frame) => {
    let depth = 0;
    frame.set(macro, (given) => {
      checkArguments(given, names);
      if (++depth > LIMITS.nesting)
        throw new FileProblem(`${macro} calls itself over the limit of ${LIMITS.nesting} levels`);
      const inner = frame.inner();
      frame.rendering.spend(parameters.length);
      for (const [index, { name, fallback }] of parameters.entries()) {
        const value = index < given.positional.length ? given.positional[index] : given.named.get(name);
        inner.set(name, value === undefined ? fallback(inner) : value);
      }
      const output = body(inner);
      depth--;
      return output;
    });
    return "";
  };
}

/** The last two are qontract-reconcile's own. */
const TAGS: Record<string, (cursor: Cursor) => Statement> = {
  if: parseIf,
  for: parseFor,
  set: parseSet,
  with: parseWith,
  macro: parseMacro,
  filter(cursor) {
    const value = parseFiltered(cursor, [parseFilter(cursor), ...parseFilters(cursor)], "endfilter");
    return (frame) => text(value(frame));
  },
  b64encode(cursor) {
    const body = parseBlock(cursor, "endb64encode");
    return (frame) => base64(dedent(frame.rendering.charge(body(frame.inner()))));
  },
  raise_error(cursor) {
    const message = parseClosed(cursor);
    return (frame) => {
      throw new FileProblem("it raised an error", { detail: text(frame.rendering.charge(message(frame))) });
    };
  },
};
