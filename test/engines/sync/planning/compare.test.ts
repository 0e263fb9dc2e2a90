import fc from "fast-check";
import { expect, test } from "vitest";
import { hashOf } from "#engines/sync/manifests/hash.ts";
import { compare, withRestartStamps } from "#engines/sync/planning/compare.ts";
import { workload } from "#test/support/sync/namespaces.ts";
import recorded from "./diffs.json" with { type: "json" };

test.each(recorded.vectors)("as upstream has it: $name", ({ integration, current, desired, expect: verdict }) => {
  const comparison = compare({ name: integration }, withRestartStamps(desired, current), current);
  expect(comparison === "identical" ? comparison : "changed").toBe(verdict);
});

/** The live object was applied from the manifest, and has had `spec` since. */
function compareSpecs(desired, spec) {
  const manifest = { kind: "Thing", metadata: { name: "a" }, spec: desired };
  const annotations = { "qontract.integration": "ours", "qontract.sha256sum": hashOf(manifest) };
  return compare({ name: "ours" }, manifest, { ...manifest, metadata: { name: "a", annotations }, spec });
}

test.each([
  ["a renamed key", { a: "x" }, { b: "x" }, "drifted"],
  ["a value that moved to another list", { a: ["x"], b: [] }, { a: [], b: ["x"] }, "drifted"],
  ["one of two equal elements gone", { a: ["x", "x"] }, { a: ["x", "y"] }, "drifted"],
  ["a CPU request that is gone", { requests: { cpu: 1 } }, { requests: {} }, "drifted"],
  ["a CPU request in other units", { requests: { cpu: 0.5 } }, { requests: { cpu: "500m" } }, "identical"],
  ["an empty list that is gone", { a: [] }, {}, "drifted"],
  ["a key that every object inherits", { constructor: "x" }, {}, "drifted"],
])("%s", (_name, desired, live, expected) => {
  expect(compareSpecs(desired, live)).toBe(expected);
});

test("a field that only the live object has is never a difference", () => {
  const fields = fc.dictionary(
    fc.stringMatching(/^[a-z]{1,3}$/),
    fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value))),
  );
  const holds = fc.property(fields, fields, (spec, extra) => compareSpecs(spec, { ...extra, ...spec }) === "identical");
  fc.assert(holds, { seed: 1, numRuns: 100 });
});

test("a manifest's own restart stamp stands", () => {
  const stamped = (stamp) => {
    const web = workload("Deployment", "web");
    web.spec.template.metadata.annotations = { "kubectl.kubernetes.io/restartedAt": stamp };
    return web;
  };
  expect(withRestartStamps(stamped("ours"), stamped("theirs"))).toEqual(stamped("ours"));
});
