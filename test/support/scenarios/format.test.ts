import { expect, test } from "vitest";
import { reasonToSkip, Scenario } from "./format.ts";

const reference = { apiVersion: "v1", kind: "ConfigMap", name: "a" };
const check = { expect: [reference] };

test.each([
  ["no check", { steps: [{ delete: [reference] }] }, "checks nothing"],
  ["an empty expectation", { steps: [{ expect: [] }] }, "Too small"],
  ["a step with two verbs", { steps: [{ ...check, wait: 1 }] }, "exactly one verb"],
  ["a step with none", { steps: [check, { hold: 1 }] }, "exactly one verb"],
  ["a misspelt key in a check", { steps: [{ expect: [{ ...reference, macth: {} }] }] }, "macth"],
  ["a refusal that nothing could give", { steps: [{ wait: 1, refused: "no" }] }, "refused goes with"],
  ["an unknown need", { needs: ["scheduler"], steps: [check] }, "garbagecollector"],
])("a scenario with %s is refused", (_name, fields, reason) => {
  expect(() => Scenario.parse({ about: "", ...fields })).toThrow(reason);
});

test.each([
  [["garbagecollector"], false, "it needs garbagecollector, and the sandbox has no kube-controller-manager"],
  [["garbagecollector"], true, undefined],
  [undefined, false, undefined],
])("needing %j, with a controller manager: %s", (needs, hasControllerManager, reason) => {
  expect(reasonToSkip(Scenario.parse({ about: "", needs, steps: [check] }), { hasControllerManager })).toBe(reason);
});
