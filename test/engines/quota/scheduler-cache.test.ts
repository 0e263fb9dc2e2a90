import fc from "fast-check";
import { expect, test } from "vitest";
import {
  admissionCheck,
  condition,
  holder,
  localQueue,
  namespace,
  queue,
  runtimeClass,
  workload,
  workloadPriorityClass,
} from "./builders.ts";
import { fromCold, warmEqualsCold } from "./from-cold.ts";
import { settled } from "./world.ts";

const inNamespace = (name, object) => ({ ...object, metadata: { ...object.metadata, namespace: name } });
const team = (name, spec) => {
  const [clusterQueue] = queue(name, spec);
  return [namespace(name), clusterQueue, inNamespace(name, localQueue("main", { clusterQueue: name }))];
};

test("whatever has happened to a fleet, a decision with a warm cache equals one with an empty cache", async () => {
  await fc.assert(warmEqualsCold, { seed: 3, numRuns: 5 });
});

const UNHELD = { workload: "team/gone", clusterQueue: "main", usage: [["standard/cpu", "1000"]] };
const BLOCKING = { waitForPodsReady: { enable: true, timeout: "1h", blockAdmission: true } };
const CLASSED = { priorityClassRef: { group: "kueue.x-k8s.io", kind: "WorkloadPriorityClass", name: "p" } };

// Too rare for the random histories to meet in a quick run.
test.each([
  {
    change: "a start whose Workload is gone is settled",
    objects: [queue("main", { cpu: 1 })],
    before: (world) => world.starts.set("team/j", UNHELD) && world.add(workload("next")),
    act: (world) => world.starts.clear(),
  },
  {
    change: "such a start makes a queue borrow",
    objects: [queue("main", { cpu: 0, cohortName: "all" }), queue("lender", { cpu: 1, cohortName: "all" })],
    settings: { fairSharing: {} },
    act: (world) => world.starts.set("team/j", UNHELD),
  },
  {
    change: "the pods that block another tree are ready",
    objects: [team("a", { cpu: 1 }), queue("main", { cpu: 1 }), holder("first"), workload("next", { namespace: "a" })],
    settings: BLOCKING,
    act: (world) => world.setConditions("first", condition("PodsReady", true)),
  },
  {
    change: "a holder's priority falls",
    objects: [
      queue("main", { cpu: 1, preemption: { withinClusterQueue: "LowerPriority" } }),
      holder("first"),
      workload("next"),
    ],
    act: (world) => world.patch("first", { spec: { priority: -1 } }),
  },
  {
    change: "a priority class changes",
    objects: [queue("main", { cpu: 0 }), workloadPriorityClass("p", 0), workload("next", CLASSED)],
    act: (world) => world.add(workloadPriorityClass("p", 5)),
  },
  {
    change: "a check becomes inactive",
    objects: [queue("main", { cpu: 0, checks: ["gate"] }), admissionCheck("gate"), workload("next")],
    act: (world) => world.add(admissionCheck("gate", { active: false })),
  },
  {
    change: "a runtime class loses its overhead",
    objects: [
      queue("main", { cpu: 1 }),
      runtimeClass("vm", { cpu: 1 }),
      workload("next", { pod: { runtimeClassName: "vm" } }),
    ],
    act: (world) => world.add(runtimeClass("vm", {})),
  },
  {
    change: "a queue stops, and its status is not written at once",
    objects: [queue("main", { cpu: 1 })],
    act: (world) => world.patch("ClusterQueue/main", { spec: { stopPolicy: "Hold" } }).decide(),
  },
])("a settled fleet is decided as from cold after $change", ({ objects, settings, before, act }) => {
  const world = settled(objects, settings);
  before?.(world);
  act(world.settle());
  const decision = world.advance(1).decide();
  expect(decision.writes).not.toEqual([]);
  expect(decision).toEqual(fromCold(world));
});

test("a settled queue keeps its notes while another changes, and is decided on again at its deadline", () => {
  const running = holder("running", { namespace: "a", clusterQueue: "a", maximumExecutionTimeSeconds: 60 });
  const world = settled([team("a", { cpu: 1 }), team("b", { cpu: 1 }), running, workload("next", { namespace: "a" })]);
  const [before] = world.decide().notes;
  expect(
    world
      .add(workload("other", { namespace: "b" }))
      .settle()
      .decide().notes[0],
  ).toBe(before);
  expect(world.advance(61).decide().writes).toMatchObject([{ target: { name: "running" } }]);
});

test.each([
  ["holds quota in", (world, admission) => world.patch("Workload/a/moved", { status: admission })],
  [
    "is claimed for",
    (world, { admission }) => world.claims.set("a/moved", { kind: "admit", admission, admitted: true }),
  ],
])("a Workload that %s a queue which its namespace no longer uses is charged there", (_name, move) => {
  const world = settled([team("a", { cpu: 0 }), team("b", { cpu: 1 }), workload("moved", { namespace: "a" })]);
  move(world, holder("moved", { clusterQueue: "b" }).status);
  const { writes } = world.add(workload("late", { namespace: "b" })).decide();
  expect(writes.filter(({ spends }) => spends?.kind === "admit")).toEqual([]);
});

test("a Workload whose owner's uid spells its own name is charged once, and only while it exists", () => {
  const owner = { apiVersion: "batch/v1", kind: "Job", name: "j", uid: "Workload/team/odd", controller: true };
  const world = settled([queue("main", { cpu: 1 })]);
  world.add(holder("odd", { metadata: { ownerReferences: [owner] } })).decide();
  const { writes } = world.delete("odd").add(workload("next")).decide();
  expect(writes.filter(({ spends }) => spends?.kind === "admit")).toMatchObject([{ target: { name: "next" } }]);
});

test("a decision that throws leaves nothing behind for the next", () => {
  const world = settled([queue("main", { cpu: 1 })]).add(workload("next"));
  const isBackingOff = () => {
    throw new Error("broken");
  };
  expect(() => world.controller.decide({ ...world.view((facts) => facts), isBackingOff })).toThrow("broken");
  expect(world.settle().having("Admitted")).toEqual(["next"]);
});
