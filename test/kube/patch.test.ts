import fc from "fast-check";
import { expect, test } from "vitest";
import { patched } from "#kube/patch.ts";
import { threeWayPatch } from "#kube/three-way.ts";

const subset = (items) => fc.shuffledSubarray(items, { minLength: 1 });
const named = (names, fields) =>
  subset(names).chain((some) => fc.tuple(...some.map((name) => fc.record({ name: fc.constant(name), ...fields }))));
const text = fc.constantFrom("1", "2");

const deployment = fc.record({
  metadata: fc.record({ finalizers: subset(["a", "b", "c"]) }),
  spec: fc.record({
    strategy: fc.constantFrom({ type: "Recreate" }, { type: "RollingUpdate", rollingUpdate: { maxSurge: 1 } }),
    template: fc.record({
      spec: fc.record({
        containers: named(["a", "b", "c"], { args: subset(["x", "y"]), env: named(["A", "B"], { value: text }) }),
      }),
    }),
  }),
});

/** Finalizers are a set. */
const sorted = (object) => ({ ...object, metadata: { finalizers: object.metadata.finalizers.toSorted() } });

test.each(["apps/v1", "example.com/v1"])(
  "in %s, a three-way patch leads from the last manifest to the next",
  (apiVersion) => {
    const resource = { apiVersion, kind: "Deployment" };
    fc.assert(
      fc.property(deployment, deployment, (last, want) => {
        const live = { ...last, status: { replicas: 1 } };
        const patch = threeWayPatch(resource, { last, want, live }) ?? { verb: "merge", body: {} };
        expect(sorted(patched(resource, live, patch))).toEqual(sorted({ ...want, status: live.status }));
      }),
      { seed: 1 },
    );
  },
);

test("a server-side apply keeps the conditions of others", () => {
  const status = (...types) => ({ status: { conditions: types.map((type) => ({ type })) } });
  const resource = { apiVersion: "example.com/v1", kind: "Widget" };
  expect(patched(resource, status("A", "B"), { verb: "apply", body: status("B", "C") })).toEqual(status("A", "B", "C"));
});
