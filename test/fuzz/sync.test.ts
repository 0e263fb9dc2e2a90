import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { parseYaml } from "#engines/sync/manifests/yaml.ts";
import { plain } from "#jinja/exact.ts";
import { attempt, FileProblem } from "#jinja/problem.ts";
import { compile } from "#jinja/render.ts";
import { check, soupOf } from "./cases.ts";

const read = (text) => attempt(() => parseYaml(text, "manifest"));
const render = (source, names = {}) =>
  attempt(() =>
    compile(
      source,
      false,
    )({ names, documentAt() {}, parseYaml: (text) => parseYaml(text, "template value"), vault: () => "" }),
  );
const linesOf = (text) => text.split(/\r\n|\r|\n/).length;

test("an integer reads the same in each base, with any underscores", () => {
  const sexagesimal = (size) => (size < 60n ? String(size) : `${sexagesimal(size / 60n)}:${size % 60n}`);
  check(fc.bigInt(1n, 2n ** 70n), fc.constantFrom("", "+", "-"), fc.constantFrom("", "_"), (size, sign, gap) => {
    const forms = [
      ["", 10],
      ["0x", 16],
      ["0", 8],
      ["0b", 2],
    ].map(([prefix, base]) => prefix + size.toString(base).replace(/./g, `$&${gap}`));
    for (const form of [...forms, sexagesimal(size)])
      expect(BigInt(read(sign + form))).toBe(sign === "-" ? -size : size);
  });
});

test("what another library writes as YAML 1.1 reads back as the same value", () => {
  const text = soupOf(["yes", "No", "~", "null", "0", "1", "8", "x", "e", ".", ":", "_", "-", " ", "#", "é", "\n"], 4);
  const scalar = fc.oneof(
    text,
    fc.integer(),
    fc.integer().map((count) => count / 64),
    fc.boolean(),
  );
  check(fc.array(scalar, { minLength: 1 }), (list) => {
    expect(plain(read(stringify({ list }, { version: "1.1", blockQuote: false })))).toEqual({ list });
  });
});

test("any YAML gives a value or a problem with a line, whatever its line ends", () => {
  const pieces = [
    ..."[]{},'\"#|>?\t".split(""),
    "a",
    "1",
    "0x",
    "0b_",
    ".",
    "1:",
    "_",
    ": ",
    "- ",
    "\n",
    "\n  ",
    "&a ",
    "*a ",
    "<<: ",
    "!!int ",
    "!!float ",
    "!!bool ",
    "---\n",
    "%YAML ",
    "__proto__",
    "\\u",
  ];
  check(soupOf(pieces), (soup) => {
    const [result, withCrlf] = [read(soup), read(`\ufeff${soup.replaceAll("\n", "\r\n")}`)];
    expect(withCrlf).toEqual(result);
    expect((result instanceof FileProblem && result.line) || 1).toBeLessThanOrEqual(linesOf(soup) + 1);
  });
});

test("any template gives text or a problem with a line", () => {
  const tags = [
    "if a",
    "elif a",
    "else",
    "endif",
    "for x in l",
    "endfor",
    "set a",
    "set a = ",
    "endset",
    "raw",
    "endraw",
    "macro m(x)",
    "endmacro",
    "filter upper",
    "endfilter",
    "b64encode",
    "endb64encode",
  ];
  const pieces = [
    ...tags.map((tag) => `{% ${tag} %}`),
    "{{",
    "}}",
    "{%-",
    "%}",
    "{#",
    "#}",
    "{{ a }}",
    "{{ m(l) }}",
    "{{ loop.index }}",
    ..."'\"([|.\\1a\n".split(""),
  ];
  check(soupOf(pieces, 6), (source) => {
    const result = render(source, { a: 1, l: [1, "x"] });
    expect(typeof result === "string" ? 1 : result.line).toBeLessThanOrEqual(linesOf(source));
  });
});

test("a template's integers follow Python's arithmetic and precedence", () => {
  const floored = (a, b) => (a - (((a % b) + b) % b)) / b;
  const OPERATORS = {
    "+": [1, (a, b) => a + b],
    "-": [1, (a, b) => a - b],
    "*": [2, (a, b) => a * b],
    "//": [2, floored],
    "%": [2, (a, b) => a - b * floored(a, b)],
  };
  const integer = fc.oneof(fc.bigInt(-9n, 9n), fc.bigInt(-(2n ** 64n), 2n ** 64n)).filter((value) => value !== 0n);
  const operator = fc.constantFrom(...Object.keys(OPERATORS));
  check(integer, operator, integer, operator, integer, (a, first, b, second, c) => {
    const [[firstRank, left], [secondRank, right]] = [OPERATORS[first], OPERATORS[second]];
    const expected = secondRank > firstRank ? left(a, right(b, c)) : right(left(a, b), c);
    expect(render(`{{ ${a} ${first} ${b} ${second} ${c} }}`)).toBe(String(expected));
  });
});

test("a variable's text stays text, and survives tojson", () => {
  check(fc.oneof(soupOf(["{{ 1 }}", "{% raw %}", ..."'\"\\<&\n".split("")]), fc.string({ unit: "binary" })), (text) => {
    expect(render("<{{ text }}>", { text })).toBe(`<${text}>`);
    expect(JSON.parse(render("{{ text | tojson }}", { text }))).toBe(text);
  });
});
