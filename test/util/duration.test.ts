import { expect, test } from "vitest";
import { Duration } from "#util/duration.ts";

test.each([
  [0, 0],
  ["0", 0],
  ["250ms", 250],
  ["1h30m", 5_400_000],
  ["1.5s", 1500],
])("reads %j as %d ms", (duration, milliseconds) => {
  expect(Duration.parse(duration)).toBe(milliseconds);
});

test.each([30, "30", "", "-5m", "2d", "5 m"])("refuses %j, and shows the form", (duration) => {
  expect(() => Duration.parse(duration)).toThrow("such as 90s");
});
