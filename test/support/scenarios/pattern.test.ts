import { expect, test } from "vitest";
import { mismatch } from "./pattern.ts";

test.each([
  ["a scalar", 1, [1], [2, "1", true, undefined]],
  ["false", false, [false], [0, undefined, null]],
  ["a map, whatever its other keys", { a: 1 }, [{ a: 1 }, { a: 1, b: 2 }], [{ a: 2 }, {}, [1], "a", undefined]],
  [
    "a list, in any order and among others",
    [1, 2],
    [
      [2, 1],
      [1, 3, 2],
    ],
    [[1], [], 1, undefined],
  ],
  ["a list entry, within one element", [{ a: 1, b: 2 }], [[{ a: 1, b: 2 }]], [[{ a: 1 }, { b: 2 }]]],
  ["null", null, [undefined, null, [], {}], [0, "", false, [1], { a: 1 }]],
  ["an empty list", [], [undefined, []], [[1]]],
  ["null below a missing map", { a: { b: null } }, [{}, { a: {} }], [{ a: { b: 1 } }, { a: 1 }]],
  ["$exactly", { $exactly: [1, { a: 1 }] }, [[1, { a: 1, b: 2 }]], [[{ a: 1 }, 1], [1], [1, { a: 1 }, 3], undefined]],
  ["$regex", { $regex: "1+$" }, ["a11"], ["1a", 1, undefined]],
  ["$not", { $not: [1] }, [[2], undefined], [[1, 2]]],
  ["$not null", { $not: null }, [0, { a: 1 }], [undefined, {}]],
])("%s", (_name, pattern, matching, others) => {
  expect(matching.filter((value) => mismatch(pattern, value))).toEqual([]);
  expect(others.filter((value) => !mismatch(pattern, value))).toEqual([]);
});

test("a mismatch names the path and both values", () => {
  const pattern = { status: { items: { $exactly: [{ count: 1 }] } } };
  expect(mismatch(pattern, { status: { items: [{}] } })).toBe(".status.items[0].count: want 1, got nothing");
});
