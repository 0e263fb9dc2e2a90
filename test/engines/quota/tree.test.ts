import { expect, test } from "vitest";
import { clusterQueue, cohort, holder, queue, workload } from "./builders.ts";
import { settled } from "./world.ts";

const member = (name, cpu, cohortName = "pool") => queue(name, { cpu, cohortName });

/** How many cpus a queue could take now. */
function room(world, queueName) {
  world.add(workload("probe", { queueName, count: 1000, minCount: 1 })).settle();
  const count = world.assignments("probe")?.[0].count ?? 0;
  world.delete("probe");
  return count;
}

const limited = () => [member("a", { nominalQuota: 10, borrowingLimit: 10 }), member("b", 15)];
const nested = () => [
  cohort("root", { cpu: 10 }),
  cohort("left", { parentName: "root", cpu: { nominalQuota: 1, borrowingLimit: 2 } }),
  member("a", 1, "left"),
  member("b", 0, "root"),
];

test.each([
  ["a borrowing limit caps one queue only", limited(), 20, 25],
  ["a lending limit keeps the rest", [member("a", { nominalQuota: 5, lendingLimit: 4 }), member("b", 0)], 5, 4],
  [
    "usage comes out of what is kept first",
    [member("a", { nominalQuota: 5, lendingLimit: 3 }), member("b", 0), holder("h", { queueName: "a", cpu: 3 })],
    2,
    2,
  ],
  ["a Cohort adds quota, and its limit caps its subtree", nested(), 4, 12],
  [
    "an inactive queue still lends",
    [queue("a", { cpu: 3, cohortName: "pool", stopPolicy: "Hold" }), member("b", 1)],
    0,
    4,
  ],
  ["a queue cannot use what it does not list", [queue("a", { cohortName: "pool" }), member("b", 1)], 0, 1],
  [
    "unlimited quota stays so",
    [member("a", "3E"), member("b", 2), holder("h", { queueName: "a", cpu: "9E" })],
    1000,
    1000,
  ],
  [
    "unlimited quota keeps its lending limit",
    [member("a", { nominalQuota: "3E", lendingLimit: 5 }), member("b", 2)],
    1000,
    7,
  ],
])("%s", (_name, objects, ...rooms) => {
  const world = settled(objects);
  expect([room(world, "a"), room(world, "b")]).toEqual(rooms);
});

test.each([
  ["moves to another cohort", (world) => world.patch("ClusterQueue/a", { spec: { cohortName: "other" } })],
  ["loses its groups", (world) => world.add(clusterQueue("a", { cohortName: "pool" }))],
  ["is deleted", (world) => world.delete("ClusterQueue/a").settle()],
])("the tree follows when a queue %s", (_name, change) => {
  expect(room(change(settled(limited())), "b")).toBe(15);
});

test("lowering quota evicts nobody", () => {
  const world = settled([queue("main", { cpu: 8 }), workload("w", { cpu: 6 })]);
  world.add(clusterQueue("main", { cpu: 2 })).settle();
  expect([world.having("Admitted"), world.having("Evicted"), room(world, "main")]).toEqual([["w"], [], 0]);
});

test("a tree with a cycle admits nothing, says why, and delays no other", () => {
  const loop = [cohort("x", { parentName: "y" }), cohort("y", { parentName: "x" }), member("main", 5, "x")];
  const world = settled([loop, member("a", 2), workload("w")]);
  expect(world.why("w")).toMatch(/^Misconfigured: the parents of Cohort x form a cycle/);
  expect(room(world, "a")).toBe(2);
});
