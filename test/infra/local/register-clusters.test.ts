import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { recordFromFlags } from "#infra/local/register-clusters.ts";

test.each([
  ["an operator's pause outlasts the same flag", { mode: "paused", by: "ops" }, "active", "active", "paused"],
  ["so does an operator's hand-over", { mode: "active", by: "ops" }, "observe", "observe", "active"],
  ["a changed flag takes effect", { mode: "active", by: "ops" }, "observe", "paused", "paused"],
  ["a pause stays where the last flag is unknown", { mode: "paused", by: "ops" }, undefined, "active", "paused"],
  ["any other mode then gives way", { mode: "active", by: "ops" }, undefined, "observe", "observe"],
  ["a new scope waits for the hand-over as an observer", undefined, undefined, "active", "observe, held"],
  ["one that was active waits paused", { mode: "active" }, "active", "active", "paused, held"],
  ["a wait that was cut short is taken up again", { mode: "paused" }, "active", "active", "paused, held"],
])("%s", (_name, last, lastFlag, mode, expected) => {
  const old = last && { served: lastFlag && { mode: lastFlag }, engines: { quota: { ...last, since: 5 } } };
  const { record, held } = recordFromFlags({ name: "hub", identity: {}, engines: [quota], mode }, old, 1);
  expect(record.engines.quota.mode + (held.length > 0 ? ", held" : "")).toBe(expected);
});
