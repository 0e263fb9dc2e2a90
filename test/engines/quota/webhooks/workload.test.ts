import { expect, test } from "vitest";
import {
  assignment,
  checkState,
  condition,
  container,
  holder,
  podSet,
  workload,
} from "#test/engines/quota/builders.ts";
import { problemsOf } from "#test/support/reviews.ts";

const SPEC = "spec.podSets[0].template.spec";

const pending = (options) => workload("w", options);
const reserving = (fields = {}, options = {}) =>
  holder("w", { podSets: [podSet({ count: 3, ...fields })], ...options });
const withStatus = (status) => reserving({}, { status });
const withMetadata = (metadata) => pending({ podSets: [podSet({ template: { metadata } })] });
const charged = (cpu, fields) => reserving({}, { assignments: [assignment({ standard: { cpu } }, fields)] });
const reclaiming = (count, name = "main") => withStatus({ reclaimablePods: [{ name, count }] });
const updating = (state, update) =>
  withStatus({ admissionChecks: [checkState("c", state, { podSetUpdates: [{ name: "main", ...update }] })] });
const released = withStatus({ admission: undefined, conditions: [condition("QuotaReserved", false)] });

test.each([
  [pending({ cpu: -1 }), `${SPEC}.containers[0].resources.requests[cpu]: Invalid value: "-1": must be greater than`],
  [
    pending({ pod: { initContainers: [container({}, { memory: "-1Gi" })] } }),
    "initContainers[0].resources.limits[memory]",
  ],
  [pending({ pod: { resources: { requests: { cpu: -1 } } } }), `${SPEC}.resources.requests[cpu]`],
  [pending({ requests: { pods: 1 } }), "the key is reserved for internal kueue use"],
  [pending({ pod: { containers: 1 } }), `${SPEC}.containers: Invalid value`],
  [
    pending({ podSets: ["a", "b"].map((name) => podSet({ name, minCount: 1 })) }),
    "spec.podSets: Invalid value: 2: at most one podSet can use minCount",
  ],
  [withMetadata({ labels: { a: "b c" } }), "template.metadata.labels: Invalid value"],
  [withMetadata({ annotations: { "a b": "c", "Example.com/fine": "d e" } }), 'annotations: Invalid value: "a b"'],
  [withStatus({ admission: undefined }), "must be set while the QuotaReserved condition is true"],
  [charged(1, { name: "other" }), 'status.admission.podSetAssignments[0].name: Not found: "other"'],
  [charged(1, { count: 3 }), 'resourceUsage[cpu]: Invalid value: "1": is not a multiple of 3'],
  [reclaiming(1, "other"), "status.reclaimablePods[other].name: Unsupported value"],
  [reclaiming(4), "status.reclaimablePods[main].count: Invalid value: 4: should be less or equal to 3"],
  [updating("Ready", { name: "other" }), "status.admissionChecks[0].podSetUpdates[0].name: Unsupported value"],
  [updating("Ready", { labels: { a: "b c" } }), "podSetUpdates[0].labels: Invalid value"],
  [updating("Ready", { nodeSelector: { a: "b c" } }), "podSetUpdates[0].nodeSelector: Invalid value"],
  [updating("Ready", { annotations: { "a b": "c" } }), "podSetUpdates[0].annotations: Invalid value"],
  [updating("Ready", { tolerations: [{ key: "a b" }] }), "podSetUpdates[0].tolerations[0].key: Invalid value"],
])("refusal %#: $1", (object, problem) => {
  expect(problemsOf(object)).toEqual([expect.stringContaining(problem)]);
});

const FROZEN = "spec.podSets[0]: Invalid value: field is immutable";
const secretive = { containers: [container({ cpu: 1 }, undefined, { env: [{ name: "TOKEN", value: "canary" }] })] };
const respelt = { metadata: { creationTimestamp: null }, spec: { containers: [container({ cpu: "1000m" }, {})] } };

test.each([
  ["a pending Workload may change its pods", pending({ cpu: 1 }), pending({ cpu: 2 }), []],
  ["a reserving one may not", reserving(), reserving({ cpu: 2 }), [FROZEN]],
  ["nor its environment, which is not quoted", reserving(), reserving({ pod: secretive }), [FROZEN]],
  ["its count may not rise", reserving(), reserving({ count: 4 }), [FROZEN]],
  ["its count may fall", reserving(), reserving({ count: 2 }), []],
  ["a typed client may respell it", reserving(), reserving({ template: respelt }), []],
  [
    "it may not gain a pod set",
    reserving(),
    reserving({}, { podSets: [podSet({ count: 3 }), podSet({ name: "more" })] }),
    ["spec.podSets: Invalid value: field is immutable"],
  ],
  ["an admission may be set", released, charged("1500m", { count: 3 }), []],
  ["an admission may be removed", reserving(), released, []],
  ["an admission may not be edited", charged(1), charged(2), ["status.admission: Invalid value: field is immutable"]],
  ["reclaimable pods may grow", reclaiming(1), reclaiming(3), []],
  [
    "they may not fall",
    reclaiming(2),
    reclaiming(1),
    ["status.reclaimablePods[main].count: Invalid value: 1: cannot be less than 2"],
  ],
  ["they may not go", reclaiming(2), reserving(), ["status.reclaimablePods[main]: Required value: cannot be removed"]],
  ["they may go with the reservation", reclaiming(2), released, []],
  [
    "a check may change its updates as it turns Ready",
    updating("Pending"),
    updating("Ready", { labels: { a: "b" } }),
    [],
  ],
  [
    "but not while it stays so",
    updating("Ready"),
    updating("Ready", { labels: { a: "b" } }),
    ["status.admissionChecks[0].podSetUpdates: Invalid value: field is immutable"],
  ],
  ["one stored with a problem can be switched off", pending({ cpu: -1 }), pending({ cpu: -1, active: false }), []],
])("%s", (_name, old, object, problems) => {
  expect(problemsOf(object, { old })).toEqual(problems);
});
