import { expect, test } from "vitest";
import { flavor, holder, podSet, queue, resourceGroup, workload } from "./builders.ts";
import { settled } from "./world.ts";

const twoFlavors = (one, two, spec = {}) => queue("main", { resourceGroups: [resourceGroup({ one, two })], ...spec });
const plain = [flavor("one"), flavor("two")];
const cpuFlavors = (world) => world.assignments("w")?.map(({ flavors }) => flavors.cpu);
const affinity = (...terms) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: terms.map(([key, operator, value]) => ({
          matchExpressions: [{ key, operator, values: [value] }],
        })),
      },
    },
  },
});

const x86 = { nodeLabels: { arch: "x86" } };
const spot = { nodeTaints: [{ key: "spot", effect: "NoSchedule" }] };
const tolerant = { tolerations: [{ key: "spot", operator: "Exists" }] };

test.each([
  ["the first flavor by default", {}, {}, "one"],
  ["past a taint", spot, {}, "two"],
  ["a taint that the pod tolerates", spot, tolerant, "one"],
  ["a taint that the flavor tolerates", { ...spot, ...tolerant }, {}, "one"],
  ["past labels that fail the selector", x86, { nodeSelector: { arch: "arm" } }, "two"],
  ["a flavor that does not set the selected key", x86, { nodeSelector: { disk: "ssd" } }, "one"],
  ["past labels that fail the affinity", x86, affinity(["arch", "NotIn", "x86"]), "two"],
  ["a flavor when one term is about other keys", x86, affinity(["arch", "In", "arm"], ["disk", "In", "ssd"]), "one"],
])("picks %s", (_name, first, pod, expected) => {
  const world = settled([
    flavor("one", first),
    flavor("two"),
    twoFlavors({ cpu: 1 }, { cpu: 1 }),
    workload("w", { pod }),
  ]);
  expect(cpuFlavors(world)).toEqual([expected]);
});

test("matches pods against a label from when the flavor gains it", () => {
  const world = settled([plain, twoFlavors({ cpu: 9 }, { cpu: 9 })]);
  world.add(flavor("one", x86), workload("w", { pod: { nodeSelector: { arch: "arm" } } })).settle();
  expect(cpuFlavors(world)).toEqual(["two"]);
});

test("takes all resources of a group from one flavor", () => {
  const quota = twoFlavors({ cpu: 4, memory: "1Gi" }, { cpu: 4, memory: "8Gi" });
  const world = settled([plain, quota, workload("w", { requests: { cpu: 1, memory: "2Gi" } })]);
  expect(world.assignments("w")[0].flavors).toEqual({ cpu: "two", memory: "two" });
});

test("counts earlier pod sets against later ones", () => {
  const podSets = [podSet({ name: "lead", cpu: 2 }), podSet({ name: "work", cpu: 4 })];
  expect(cpuFlavors(settled([plain, twoFlavors({ cpu: 5 }, { cpu: 5 }), workload("w", { podSets })]))).toEqual([
    "one",
    "two",
  ]);
});

test("goes on with the next flavor when the first leaves a later pod set no room", () => {
  const podSets = [podSet({ name: "lead", cpu: 1 }), podSet({ name: "work", cpu: 4 })];
  expect(cpuFlavors(settled([plain, twoFlavors({ cpu: 4 }, { cpu: 1 }), workload("w", { podSets })]))).toEqual([
    "two",
    "one",
  ]);
});

test.each([
  ["MayStopSearch", 3, "one"],
  ["TryNextFlavor", 3, "two"],
  ["TryNextFlavor", 2, "one"],
])("with whenCanBorrow %s and %d cpus of the second flavor, 3 cpus go to %s", (whenCanBorrow, cpu, expected) => {
  const lender = queue("lender", {
    cohortName: "pool",
    resourceGroups: [resourceGroup({ one: { cpu: 9 }, two: { cpu: 9 } })],
  });
  const quota = twoFlavors({ cpu: 1 }, { cpu }, { cohortName: "pool", flavorFungibility: { whenCanBorrow } });
  expect(cpuFlavors(settled([plain, lender, quota, workload("w", { cpu: 3 })]))).toEqual([expected]);
});

const TAINTED = "untolerated taint spot:NoSchedule in flavor one";

test.each([
  [{ cpu: 3 }, "WaitingForQuota", `insufficient unused quota for cpu in flavor two, 1 more needed, ${TAINTED}`],
  [
    { cpu: 5 },
    "ExceedsMaxQuota",
    "insufficient quota for cpu in flavor two, previously considered podsets requests (0) + " +
      `current podset request (5) > maximum capacity (4), ${TAINTED}`,
  ],
  [
    { pod: { nodeSelector: { arch: "arm" } } },
    "NoMatchingFlavor",
    `flavor two doesn't match node affinity, ${TAINTED}`,
  ],
  [{ requests: { cpu: 1, memory: 1 } }, "NoMatchingFlavor", "resource memory unavailable in ClusterQueue"],
])("explains why %j has no flavor", (options, reason, texts) => {
  const busy = holder("busy", { usage: { two: { cpu: 2 } } });
  const world = settled([
    flavor("one", spot),
    flavor("two", x86),
    twoFlavors({ cpu: 4 }, { cpu: 4 }),
    busy,
    workload("w", options),
  ]);
  expect(world.why("w")).toBe(`${reason}: couldn't assign flavors to pod set main: ${texts}`);
  expect(world.notes("w")).toEqual([world.why("w")]);
});

test.each([
  [18, 9],
  [11, 5],
  [4, 2],
  [3, undefined],
])("with %d cpus, 2 to 9 pods of 2 cpus become %s", (cpu, count) => {
  const world = settled([queue("main", { cpu }), workload("w", { cpu: 2, count: 9, minCount: 2 })]);
  expect(world.assignments("w")?.[0].count).toBe(count);
});

test("a resource that fits by borrowing does not hide one that needs victims", () => {
  const pooled = (quota, spec = {}) => ({
    cohortName: "pool",
    resourceGroups: [resourceGroup({ standard: quota })],
    ...spec,
  });
  const policy = {
    whenCanBorrow: "TryNextFlavor",
    whenCanPreempt: "TryNextFlavor",
    preference: "PreemptionOverBorrowing",
  };
  const world = settled([
    queue(
      "main",
      pooled({ cpu: 1, memory: 1 }, { flavorFungibility: policy, preemption: { withinClusterQueue: "LowerPriority" } }),
    ),
    queue("lender", pooled({ cpu: 0, memory: 9 })),
    holder("low"),
    workload("w", { priority: 1, requests: { cpu: 1, memory: 2 } }),
  ]);
  expect(world.having("Evicted")).toEqual(["low"]);
});

test("the older spellings of flavorFungibility are read in v1beta2", () => {
  const flavorFungibility = { whenCanBorrow: "Borrow", whenCanPreempt: "Preempt" };
  const world = settled([queue("main", { cpu: 1, flavorFungibility }), workload("w")]);
  expect(world.having("Admitted")).toEqual(["w"]);
});
