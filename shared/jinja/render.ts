import type { Exact } from "./exact.ts";
import { SCALAR_FILTERS } from "./filters.ts";
import { Frame, Rendering, type TemplateContext } from "./frame.ts";
import { Cursor, tokenize } from "./lexer.ts";
import { count, LIMITS } from "./limits.ts";
import { mapFrom } from "./members.ts";
import { FileProblem } from "./problem.ts";
import { parseBody } from "./statements.ts";
import { type Arguments, bind, type Callable, data, number, REQUIRED, text } from "./values.ts";

/** Throws a `FileProblem`, or what its context throws. */
export type Template = (context: TemplateContext) => string;

/** qontract-reconcile's functions that call a service or read the clock. */
const REFUSED = ["query", "github", "s3", "s3_ls", "url", "sloth_alerts", "yesterday"];

const refusal =
  (name: string): Callable =>
  () => {
    throw new FileProblem(
      `the template function ${name} is not supported. Render the file beforehand, and add the result`,
    );
  };

function range(given: Arguments): Exact {
  const { first, second, step } = bind(given, { first: REQUIRED, second: null, step: 1 });
  const [start, stop] = second === null ? [0, number(first)] : [number(first), number(second)];
  if (step === 0) throw new FileProblem("the step of a range is zero");
  const length = Math.ceil((stop - start) / number(step));
  if (length > LIMITS.templateSteps)
    throw new FileProblem(`a range is over the limit of ${count(LIMITS.templateSteps)} steps`);
  return Array.from({ length }, (_item, index) => start + index * number(step));
}

const GLOBALS: [string, Callable][] = [
  ["range", range],
  ["dict", mapFrom],
  ["namespace", mapFrom],
  [
    "urlescape",
    ({ positional: [value = null, ...positional], named }) =>
      SCALAR_FILTERS.urlescape(data(value), { positional, named }),
  ],
  ["urlunescape", (given) => SCALAR_FILTERS.urlunescape(bind(given, { string: REQUIRED }).string)],
  ...REFUSED.map((name): [string, Callable] => [name, refusal(name)]),
];

const parse = (source: string, extraCurly: boolean) => parseBody(new Cursor(tokenize(source, extraCurly)));

function vaultIn(frame: Frame, { vault }: TemplateContext): Callable {
  // The path and the key are templates themselves, as in `vault("apps/{{ name }}", "token")`.
  function expand(argument: Exact): string {
    const source = text(argument);
    if (!/\{[{%]/.test(source)) return source;
    const { line } = frame.rendering;
    frame.rendering.spend(source.length);
    const expanded = parse(source, false)(frame.inner());
    frame.rendering.line = line;
    return expanded;
  }
  return (given) => {
    const { path, key, version } = bind(given, { path: REQUIRED, key: REQUIRED, version: null });
    const pinned = version === null ? "LATEST" : expand(version);
    if (!/^(?:\d{1,9}|LATEST)$/.test(pinned)) throw new FileProblem("the version of a secret must be a whole number");
    return vault(expand(path), expand(key), pinned === "LATEST" ? undefined : Number(pinned));
  };
}

/** Throws a `FileProblem` for bad syntax. */
export function compile(source: string, extraCurly: boolean): Template {
  const body = parse(source, extraCurly);
  // Otherwise a runaway template would take its full allowance in each namespace that shares it.
  let runaway: FileProblem | undefined;
  return (context) => {
    if (runaway) throw runaway;
    const rendering = new Rendering(context);
    const globals = new Frame(rendering, GLOBALS);
    const frame = globals.inner(Object.entries(context.names));
    globals.set("vault", vaultIn(frame, context));
    try {
      return body(frame.inner());
    } catch (error) {
      // Macros that call each other may each keep their limit, and still exhaust the stack together.
      const problem =
        error instanceof RangeError ? new FileProblem("it nests too deeply, or a number is out of range") : error;
      if (problem instanceof FileProblem) problem.line = rendering.line;
      if (problem instanceof FileProblem && rendering.isSpent) runaway = problem;
      throw problem;
    }
  };
}
