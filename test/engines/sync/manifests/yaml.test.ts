import fc from "fast-check";
import { expect, test } from "vitest";
import { lineFinder, parseYaml } from "#engines/sync/manifests/yaml.ts";
import { decodeExact, encodeExact, exactFloat, exactInteger } from "#jinja/exact.ts";
import { attempt } from "#jinja/problem.ts";
import { pythonJson } from "#jinja/python.ts";

test.each([
  ["[yes, No, ON, off, y, n, oN]", '[true, false, true, false, "y", "n", "oN"]'],
  ["[0644, 0x1F, 0b11, 1_000, 1:30, -0, 08, 0o17]", '[420, 31, 3, 1000, 90, 0, "08", "0o17"]'],
  ["[1.0, 1., .5, 1.5e+3, 1:30.5, 1e3, 1.5e3, -.5]", '[1.0, 1.0, 0.5, 1500.0, 90.5, "1e3", "1.5e3", "-.5"]'],
  ["[~, Null, '1', !!str 2, !!int '3']", '[null, null, "1", "2", 3]'],
  ['{\n\t"a": 1e3,\n\t"b": "\\ud83d\\ude80"\n}', String.raw`{"a": "1e3", "b": "\ud83d\ude80"}`],
  ["- &x {a: 1}\n- &y {a: 2, b: 2}\n- {b: 3, <<: [*x, *y]}", '[{"a": 1}, {"a": 2, "b": 2}, {"a": 1, "b": 3}]'],
  ["a:\n  b: [\n  1\n  ]\n  c: 'x\n  y'\n", '{"a": {"b": [1], "c": "x y"}}'],
  ["---\n# nothing\n---\na: 1\n---\n", '{"a": 1}'],
  ["a: |\r\n  x\r\n  y\r\n", String.raw`{"a": "x\ny\n"}`],
  ["a: |\n  x", '{"a": "x"}'],
  ["a: |\n  x\n  ", String.raw`{"a": "x\n"}`],
  ["a: |\n  x\n# end", String.raw`{"a": "x\n"}`],
  ['a: "x\\n"', String.raw`{"a": "x\n"}`],
])("%j reads as PyYAML's %s", (text, json) => {
  expect(pythonJson(parseYaml(text, "manifest"))).toBe(json);
});

const aliasesOf = (seed: string) =>
  `a0: &a0 ${seed}\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")}`;

test.each([
  ["a date", "a: 1\nb:\n  c: 2026-01-05", "an unquoted date cannot be hashed. Put it in quotes: b.c", 3],
  ["an infinity", "a: .inf", "cannot be hashed", 1],
  ["an endless integer", `a: ${"9".repeat(5000)}`, "cannot be hashed", 1],
  ["mixed keys", "a: 1\nb:\n  80: x\n  http: y", "keys of mixed types", 2],
  ["an unrendered template", "a: 1\nb: {{ name }}", "Is this a template", 2],
  ["bad indentation", "a:\n  b: 1\n c: 2", "not valid YAML (bad indentation", 3],
  ["two objects", "a: 1\n---\nb: 2", "it holds 2 YAML documents", undefined],
  ["half a character", String.raw`a: "\ud800"`, "surrogate pair", 1],
  ["aliases that multiply values", aliasesOf("1"), "limit of 500,000 values", expect.any(Number)],
  ["aliases that multiply text", aliasesOf("x".repeat(5000)), "limit of 4,194,304 characters", expect.any(Number)],
  ["an alias inside itself", "a: &a [*a]", "limit of 100 levels", 1],
  ["deep nesting", "[".repeat(100_000), "nesting exceeded", 1],
])("refuses %s", (_name, text, cause, line) => {
  const { withDetail, line: found } = attempt(() => parseYaml(text, "manifest"));
  expect([withDetail, found]).toEqual([expect.stringContaining(cause), line]);
});

test.each(["a: *hunter2", "a: !hunter2 x", "a: 'hunter2"])("the refusal of %j does not quote it", (text) => {
  expect(attempt(() => parseYaml(text, "manifest")).withDetail).toMatch(/^it is not valid YAML \([a-z ]+\)$/);
});

test("a document, which is not hashed, may hold dates and mixed keys", () => {
  expect(parseYaml("until: 2026-01-05\non: 1\n80: x", "document")).toEqual({ until: "2026-01-05", true: 1, 80: "x" });
});

test("a document may override a merged key, and a template's value may repeat one", () => {
  expect(parseYaml("a: &a {x: 1}\nb: {<<: *a, x: 2}\nc: {x: 3, <<: *a}", "document")).toMatchObject({
    b: { x: 2 },
    c: { x: 3 },
  });
  expect(parseYaml("a: 1\na: 2", "template value")).toEqual({ a: 2 });
});

test.each([
  [["b"], 3],
  [["b", 1], 5],
  [["b", 1, "d"], 6],
  [["b", 1, "absent"], 5],
])("the field %j is on line %i", (path, line) => {
  expect(lineFinder('# top\na: d\nb:\n- {c: 1}\n- c: 2\n  "d": 3\n')(path)).toBe(line);
});

test("any value survives storage", () => {
  const float = fc.double({ noNaN: true, noDefaultInfinity: true }).map(exactFloat);
  const scalar = fc.oneof(float, fc.bigInt().map(exactInteger), fc.string({ unit: "binary" }), fc.boolean());
  const value = fc.dictionary(fc.string(), fc.array(scalar));
  const survives = (map) => pythonJson(decodeExact(encodeExact(map))) === pythonJson(map);
  fc.assert(fc.property(value, survives), { seed: 1 });
});
