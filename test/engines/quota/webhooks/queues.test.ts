import { expect, test } from "vitest";
import { clusterQueue, cohort, flavor, resourceGroup } from "#test/engines/quota/builders.ts";
import { problemsOf } from "#test/support/reviews.ts";

const QUOTA = "spec.resourceGroups[0].flavors[0].resources[0]";
const NEGATIVE = 'Invalid value: "-1": must be greater than or equal to 0';

const queue = (spec) => clusterQueue("q", spec);
const member = (cpu) => queue({ cohortName: "pool", cpu });
const groups = (...quotas) => queue({ resourceGroups: quotas.map(resourceGroup) });
const named = (prefix, count, value) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [prefix + n, value]));
const older = (spec) => ({ ...queue(spec), apiVersion: "kueue.x-k8s.io/v1beta1" });
const tainted = (...nodeTaints) => flavor("f", { nodeTaints });
const tolerant = (toleration) => flavor("f", { tolerations: [toleration] });

test.each([
  ["a queue with no spec", { ...queue({}), spec: undefined }],
  ["limits in a cohort", member({ nominalQuota: "1", borrowingLimit: 5, lendingLimit: "1000m" })],
  ["limits in a v1beta1 cohort", older({ cohort: "pool", cpu: { nominalQuota: 1, lendingLimit: 1 } })],
  [
    "a Cohort that lends more than its own",
    cohort("c", { parentName: "p", cpu: { nominalQuota: 1, lendingLimit: 2 } }),
  ],
  ["a weight of 0", queue({ fairSharing: { weight: 0 } })],
  ["a weight just above 1e-9", queue({ fairSharing: { weight: "2n" } })],
  ["the most quotas in a group", groups(named("f", 256, { cpu: 1, "example.com/gpu": 1 }))],
  ["a check on its own flavor", queue({ cpu: 1, checks: [{ name: "c", onFlavors: ["standard"] }] })],
  ["one taint key with two effects", tainted({ key: "a", effect: "NoSchedule" }, { key: "a", effect: "NoExecute" })],
  ["a toleration of everything", tolerant({ operator: "Exists" })],
])("%s is allowed", (_name, object) => {
  expect(problemsOf(object)).toEqual([]);
});

test.each([
  [member(-1), `${QUOTA}.nominalQuota: ${NEGATIVE}`],
  [cohort("c", { cpu: -1 }), `${QUOTA}.nominalQuota: ${NEGATIVE}`],
  [member({ nominalQuota: 1, borrowingLimit: -1 }), `${QUOTA}.borrowingLimit: ${NEGATIVE}`],
  [member({ nominalQuota: 1, lendingLimit: -1 }), `${QUOTA}.lendingLimit: ${NEGATIVE}`],
  [member("1e999"), `${QUOTA}.nominalQuota: Invalid value: "1e999": Expected a quantity`],
  [queue({ fairSharing: { weight: -1 } }), `spec.fairSharing.weight: ${NEGATIVE}`],
  [cohort("c", { fairSharing: { weight: "1e-10" } }), "must be 0 or greater than 1e-9"],
  [member({ nominalQuota: 1, lendingLimit: "1001m" }), "must be less than or equal to the nominalQuota"],
  [
    queue({ cpu: { nominalQuota: 1, lendingLimit: 0 } }),
    'lendingLimit: Invalid value: "0": must be nil when cohort is empty',
  ],
  [older({ cpu: { nominalQuota: 1, borrowingLimit: 1 } }), "must be nil when cohort is empty"],
  [cohort("c", { cpu: { nominalQuota: 1, borrowingLimit: 1 } }), "must be nil when parent is empty"],
  [
    queue({ resourceGroups: [{ ...resourceGroup({ f: { cpu: 1 } }), coveredResources: ["memory"] }] }),
    `${QUOTA}.name: Invalid value: "cpu": must match the name in coveredResources`,
  ],
  [groups({ a: { cpu: 1 } }, { b: { cpu: 1 } }), 'spec.resourceGroups[1].coveredResources[0]: Duplicate value: "cpu"'],
  [groups({ a: { cpu: 1 } }, { a: { memory: 1 } }), 'spec.resourceGroups[1].flavors[0].name: Duplicate value: "a"'],
  [groups({ a: { "@gpu": 1 } }), 'coveredResources[0]: Invalid value: "@gpu": name part must'],
  [groups(named("f", 257, { cpu: 1 })), "at most 256 flavors"],
  [groups({ a: named("r", 257, 1) }), "at most 256 covered resources"],
  [groups(named("f", 27, named("r", 19, 1))), "spec.resourceGroups[0]: Invalid value: 513: must have at most 512"],
  [queue({ namespaceSelector: { matchLabels: { "a b": "c" } } }), 'Invalid value: "a b": name part must'],
  [
    queue({ namespaceSelector: { matchExpressions: [{ key: "a", operator: "In" }] } }),
    "spec.namespaceSelector.matchExpressions[0].values: Invalid value: must be given",
  ],
  [
    queue({ cpu: 1, checks: [{ name: "c", onFlavors: ["spot"] }] }),
    'admissionChecks[0].onFlavors[0]: Unsupported value: "spot": supported values: "standard"',
  ],
  [flavor("f", { nodeLabels: { "a/b/c": "d" } }), 'spec.nodeLabels: Invalid value: "a/b/c"'],
  [flavor("f", { nodeLabels: { a: "b c" } }), 'spec.nodeLabels: Invalid value: "b c": a valid label must'],
  [tainted({ key: "", effect: "NoSchedule" }), "spec.nodeTaints[0].key: Invalid value"],
  [tainted({ key: "a", value: "-", effect: "NoSchedule" }), "spec.nodeTaints[0].value: Invalid value"],
  [tainted({ key: "a", effect: "Never" }), "spec.nodeTaints[0].effect: Unsupported value"],
  [tainted({ key: "a", effect: "NoSchedule" }, { key: "a", effect: "NoSchedule" }), "unique by key and effect pair"],
  [tolerant({ key: "a b" }), "spec.tolerations[0].key: Invalid value"],
  [tolerant({ operator: "Equal" }), "must be Exists when `key` is empty"],
  [tolerant({ key: "a", operator: "Like" }), "operator: Unsupported value"],
  [tolerant({ key: "a", value: "b c" }), "a valid label must"],
  [tolerant({ key: "a", operator: "Exists", value: "b" }), "must be empty when"],
  [tolerant({ key: "a", effect: "Never" }), "effect: Unsupported value"],
  [tolerant({ key: "a", tolerationSeconds: 1 }), "must be 'NoExecute'"],
])("refusal %#: $1", (object, problem) => {
  expect(problemsOf(object)).toEqual([expect.stringContaining(problem)]);
});

test("a flavor can go while an unchanged check names it, but no changed check may", () => {
  const withCheck = (name, flavorName) =>
    queue({ resourceGroups: [resourceGroup({ [flavorName]: { cpu: 1 } })], checks: [{ name, onFlavors: ["spot"] }] });
  const old = withCheck("c", "spot");
  expect(problemsOf(withCheck("c", "other"), { old })).toEqual([]);
  expect(problemsOf(withCheck("d", "other"), { old })).toHaveLength(1);
});

test.each([-1, "1e999"])("a queue stored with the quota %s can be edited and mended, but not made worse", (cpu) => {
  const old = queue({ cpu });
  expect(problemsOf(queue({ cpu, stopPolicy: "Hold" }), { old })).toEqual([]);
  expect(problemsOf(queue({ cpu: 1 }), { old })).toEqual([]);
  expect(problemsOf(queue({ cpu: -2 }), { old })).toHaveLength(1);
});
