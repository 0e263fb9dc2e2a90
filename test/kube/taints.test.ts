import { expect, test } from "vitest";
import { findUntolerated } from "#kube/taints.ts";

const spot = { key: "spot", value: "yes", effect: "NoSchedule" };

test.each([
  [{ operator: "Exists" }, true],
  [{ key: "spot", operator: "Exists" }, true],
  [{ key: "spot", value: "yes" }, true],
  [{ key: "spot", value: "no" }, false],
  [{ key: "gpu", operator: "Exists" }, false],
  [{ key: "spot", operator: "Exists", effect: "NoExecute" }, false],
  [{ key: "spot", operator: "Near", value: "yes" }, false],
])("the toleration %j gives %s", (toleration, tolerated) => {
  expect(findUntolerated([spot], [toleration])).toBe(tolerated ? undefined : spot);
});

test("a mere preference keeps no pod away", () => {
  expect(findUntolerated([{ ...spot, effect: "PreferNoSchedule" }], [])).toBeUndefined();
});
