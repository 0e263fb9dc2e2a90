import { expect, test } from "vitest";
import { cohort, holder, queue, workload } from "./builders.ts";
import { settled } from "./world.ts";

const FAIR = { fairSharing: {} };
const team = (name, { weight = 1, ...spec } = {}) =>
  queue(name, {
    cpu: 0,
    cohortName: "pool",
    fairSharing: { weight },
    preemption: { reclaimWithinCohort: "Any" },
    ...spec,
  });
const many = (build, queueName, count, options = {}) =>
  Array.from({ length: count }, (_, n) => build(`${queueName}${n}`, { queueName, ...options }));
const admitted = (world, ...names) => names.map((name) => world.counts(`ClusterQueue/${name}`)[2]);
const share = (world, name) => world.get(name).status?.fairSharing?.weightedShare;

test.each([
  [1, 334],
  [2, 167],
  ["500m", 667],
  [0, 9223372036854775807n],
])("borrowing a third of what can be lent, with weight %s, is a share of %d", (weight, expected) => {
  const world = settled(
    [cohort("pool", { cpu: 8 }), team("a", { cpu: 1, weight }), holder("h", { queueName: "a", cpu: 4 })],
    FAIR,
  );
  expect([share(world, "ClusterQueue/a"), share(world, "Cohort/pool")]).toEqual([expected, 0]);
});

test("shares go from the status when the feature is turned off", () => {
  const world = settled([cohort("pool"), team("a")], FAIR);
  const after = settled([world.all("Cohort"), world.all("ClusterQueue")]);
  expect([share(world, "ClusterQueue/a"), share(after, "ClusterQueue/a"), share(after, "Cohort/pool")]).toEqual([
    0,
    undefined,
    undefined,
  ]);
});

test.each([
  [FAIR, "b0"],
  [{}, "a0"],
])("with %j, the last cpu goes to %s", (settings, winner) => {
  const pending = [many(workload, "a", 1, { priority: 9 }), many(workload, "b", 1)];
  const world = settled(
    [cohort("pool", { cpu: 3 }), team("a"), team("b"), holder("h", { queueName: "a", cpu: 2, priority: 9 }), pending],
    settings,
  );
  expect(world.having("Admitted")).toEqual([winner, "h"]);
});

test("a cohort's share counts against all of its queues", () => {
  const tree = [
    cohort("pool", { cpu: 2 }),
    cohort("left", { parentName: "pool" }),
    team("a", { cohortName: "left" }),
    team("b", { cohortName: "left" }),
    team("c"),
  ];
  const world = settled([tree, ["a", "b", "c"].map((name) => many(workload, name, 1))], FAIR);
  expect([world.having("Admitted"), share(world, "Cohort/left")]).toEqual([["a0", "c0"], 500]);
});

test.each([
  [1, 1, [3, 3]],
  [1, 2, [2, 4]],
  [0, 1, [0, 6]],
])("weights %d and %d settle at %j", (first, second, split) => {
  const world = settled(
    [cohort("pool", { cpu: 6 }), team("a", { weight: first }), team("b", { weight: second }), many(workload, "a", 6)],
    FAIR,
  );
  expect(admitted(world.add(many(workload, "b", 6)).settleEvictions(), "a", "b")).toEqual(split);
});

test("the queue with the highest share yields first", () => {
  const holders = [many(holder, "a", 2, { priority: -5 }), many(holder, "b", 4)];
  const world = settled(
    [cohort("pool", { cpu: 6 }), ["a", "b", "main"].map((name) => team(name)), holders, workload("w")],
    FAIR,
  );
  expect(world.victims()).toEqual({ b0: "InCohortFairSharing" });
});

test("a queue within its quota reclaims whatever the shares", () => {
  const world = settled(
    [team("main", { cpu: 2 }), team("a", { weight: 99 }), many(holder, "a", 1, { cpu: 2 }), workload("w")],
    FAIR,
  );
  expect(world.victims()).toEqual({ a0: "InCohortReclamation" });
});

test.each([
  [["LessThanOrEqualToFinalShare"], 2, {}],
  [["LessThanInitialShare"], 2, { a0: "InCohortFairSharing" }],
  [undefined, 2, { a0: "InCohortFairSharing" }],
  [undefined, 4, {}],
])(
  "with the strategies %j, asking for %d of 4 cpus that one Workload holds evicts %j",
  (preemptionStrategies, cpu, victims) => {
    const objects = [
      cohort("pool", { cpu: 4 }),
      team("main"),
      team("a"),
      many(holder, "a", 1, { cpu: 4 }),
      workload("w", { cpu }),
    ];
    expect(settled(objects, { fairSharing: { preemptionStrategies } }).victims()).toEqual(victims);
  },
);

test("a share that an earlier release rounded is made exact", () => {
  const world = settled([cohort("pool", { cpu: 8 }), team("a", { weight: 0 }), holder("h", { queueName: "a" })], FAIR);
  world.patch("ClusterQueue/a", { status: { fairSharing: { weightedShare: 9223372036854775000n } } }).settle();
  expect(share(world, "ClusterQueue/a")).toBe(9223372036854775807n);
});
