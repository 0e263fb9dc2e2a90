import { expect, test } from "vitest";
import { earliest, markRepair, nextRepairAt, retryAt } from "#toolkit/timing.ts";

test("ten repairs go at once, and then one in each pause", () => {
  const times = [];
  for (let mark, now = 0; times.length < 12; mark = markRepair(now, mark)) {
    now = Math.max(now, nextRepairAt(mark));
    times.push(now);
  }
  expect(times).toEqual([...Array(10).fill(0), 5000, 10_000]);
});

test.each([
  ["a new failure waits the least", 1000, 1010],
  ["an older one half its age", 900, 1050],
  ["an old one the most", 0, 1100],
])("%s", (_name, failingSince, due) => {
  expect(retryAt(1000, failingSince, { least: 10, most: 100 })).toBe(due);
});

test("the earliest time passes over those that never come", () => {
  expect(earliest([5, undefined, 0, Infinity])).toBe(0);
  expect(earliest([undefined, Infinity])).toBeUndefined();
});
