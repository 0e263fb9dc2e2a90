import fc from "fast-check";
import { applyPatch } from "rfc6902";
import { expect, test } from "vitest";
import { patched } from "#kube/patch.ts";
import { parseQuantity, Quantity } from "#kube/quantity.ts";
import { matchesQuery, matchesSelector } from "#kube/selectors.ts";
import { threeWayPatch } from "#kube/three-way.ts";
import { Duration } from "#util/duration.ts";
import { cutBelow, parseJson, stringifyJson } from "#util/json.ts";
import { check, soupOf } from "./cases.ts";

const SCALES = { n: 1e-9, u: 1e-6, m: 1e-3, "": 1, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };
for (const [index, letter] of "KMGTPE".split("").entries()) SCALES[`${letter}i`] = 1024 ** (index + 1);

test("a quantity is what floating point makes of it, and other text is refused", () => {
  const number = soupOf([..."0123456789.".split(""), "00", "-", "+"], 5);
  const suffix = fc.oneof(fc.constantFrom(...Object.keys(SCALES)), soupOf("eE-+19iK \n".split(""), 3));
  check(number, suffix, (digits, end) => {
    const isExponent = /^e[-+]?\d\d?$/i.test(end);
    const [, more, unit] = /^(\d*)(.*)$/s.exec(end);
    const size = isExponent ? Number(digits + end) : Number(digits + more || Number.NaN) * SCALES[unit];
    fc.pre(isExponent || /^(?![-+]|\d+e[-+]?\d)/i.test(end));
    const { data } = Quantity.safeParse(digits + end);
    expect(data !== undefined).toBe(!Number.isNaN(size));
    if (data === undefined) return;
    const excess = Math.abs(Number(parseQuantity(data))) - Math.abs(size * 1e9);
    const noise = Math.abs(size) * 1e-5;
    expect([excess >= -noise, excess < 1 + noise, parseQuantity(data) < 0n]).toEqual([true, true, size < 0]);
  });
});

test("a duration is the sum of its parts, and stray text is refused", () => {
  const units = Object.entries({ h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 0.001, µs: 0.001, ns: 0.000001 });
  const parts = fc.array(fc.tuple(fc.nat(99_999), fc.constantFrom(...units)), { minLength: 1, maxLength: 7 });
  check(parts, fc.nat(), fc.constantFrom(..." -+d,\n".split("")), (drawn, place, stray) => {
    const text = drawn.map(([hundredths, [unit]]) => hundredths / 100 + unit).join("");
    const sum = drawn.reduce((total, [hundredths, [, size]]) => total + (hundredths * size) / 100, 0);
    expect(Duration.parse(text)).toBeCloseTo(sum, 3);
    const at = place % (text.length + 1);
    expect(Duration.safeParse(text.slice(0, at) + stray + text.slice(at)).success).toBe(false);
  });
});

test("a selector, as an object and as a query, agrees with a reading by sets", () => {
  const key = fc.constantFrom("a", "example.com/b", "constructor", "__proto__");
  const value = fc.constantFrom("", "x", "y");
  const term = fc.tuple(key, fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist"), value);
  check(fc.array(fc.tuple(key, value)), fc.array(term, { minLength: 1, maxLength: 3 }), (pairs, terms) => {
    const labels = Object.fromEntries(pairs);
    const present = new Set([...new Map(pairs)].flatMap((pair) => [pair[0], pair.join("=")]));
    const read = terms.map(([key, operator, text]) => {
      const [values, query] = {
        In: [[text], `${key}=${text}`],
        NotIn: [[text], `${key}!=${text}`],
        Exists: [[], key],
        DoesNotExist: [[], `!${key}`],
      }[operator];
      return { key, operator, values, query, holds: present.has(query.replace("!", "")) !== query.includes("!") };
    });
    const holds = read.every((one) => one.holds);
    expect(matchesSelector({ matchExpressions: read }, labels)).toBe(holds);
    expect(matchesQuery(read.map(({ query }) => query).join(", "), labels)).toBe(holds);
  });
});

const { map } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(1), { maxLength: 2 }), tie("map")),
  map: fc.dictionary(fc.constantFrom("a", "b", "c", "valueOf"), tie("value"), { maxKeys: 3, noNullPrototype: true }),
}));

/** The edits that a three-way merge stands for, as a JSON Patch for a library to apply. */
function* editsOf(last, want, live, at = "") {
  const isMap = (value) => value?.constructor === Object;
  const has = Object.hasOwn;
  for (const key of Object.keys(live))
    if (has(last, key) && !has(want, key)) yield { op: "remove", path: `${at}/${key}` };
  for (const [key, value] of Object.entries(want)) {
    if (isMap(value) && isMap(live[key]))
      yield* editsOf(isMap(last[key]) ? last[key] : {}, value, live[key], `${at}/${key}`);
    else yield { op: "add", path: `${at}/${key}`, value };
  }
}

test("a merge patch sets what is wanted, removes what was dropped, and keeps the rest", () => {
  const kind = { apiVersion: "example.com/v1", kind: "Widget" };
  check(map, map, map, (last, want, live) => {
    const patch = threeWayPatch(kind, { last, want, live });
    const expected = structuredClone(live);
    applyPatch(expected, [...editsOf(last, want, live)]);
    expect(patch ? patched(kind, live, patch) : live).toEqual(expected);
    expect(threeWayPatch(kind, { last: want, want, live: expected })).toBeUndefined();
  });
});

test("a strategic patch leaves the wanted elements in order, and the foreign ones as they were", () => {
  const kind = { apiVersion: "v1", kind: "Pod" };
  const container = fc.record(
    { name: fc.constantFrom(..."abcd".split("")), image: fc.nat(1), tty: fc.boolean() },
    { requiredKeys: ["name"], noNullPrototype: true },
  );
  const list = fc.uniqueArray(container, { selector: ({ name }) => name, maxLength: 4 });
  const pod = (containers) => ({ spec: { containers } });
  const find = (containers, { name }) => containers.find((other) => other.name === name);
  check(list, list, list, (last, want, live) => {
    const patch = threeWayPatch(kind, { last: pod(last), want: pod(want), live: pod(live) });
    const after = patch ? patched(kind, pod(live), patch) : pod(live);
    const foreignFields = (one) =>
      Object.entries(find(live, one) ?? {}).filter(([key]) => !(key in (find(last, one) ?? {})));
    const { containers } = after.spec;
    expect(containers.filter((one) => find(want, one))).toEqual(
      want.map((one) => ({ ...Object.fromEntries(foreignFields(one)), ...one })),
    );
    expect(containers.filter((one) => !find(want, one))).toEqual(
      live.filter((one) => !find(want, one) && !find(last, one)),
    );
    expect(threeWayPatch(kind, { last: pod(want), want: pod(want), live: after })).toBeUndefined();
  });
});

test("JSON keeps each 64-bit integer, and is cut only below the given depth", () => {
  const cut = (value, levels) => {
    if (typeof value !== "object" || value === null) return value;
    if (levels === 0) return null;
    if (Array.isArray(value)) return value.map((item) => cut(item, levels - 1));
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, cut(field, levels - 1)]));
  };
  const brackets = soupOf('[]{}"\\'.split(""));
  check(
    fc.json({ depthSize: "medium" }),
    brackets,
    fc.bigInt(2n ** 53n, 2n ** 63n),
    fc.nat(4),
    (json, text, integer, levels) => {
      const value = [text, JSON.parse(json), { [text]: [text] }];
      expect(JSON.parse(cutBelow(levels, JSON.stringify(value)))).toEqual(cut(value, levels));
      expect(parseJson(stringifyJson([text, -integer, { integer }]))).toEqual([text, -integer, { integer }]);
    },
  );
});
