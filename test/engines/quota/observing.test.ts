import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { defaultController } from "#runtime/scopes.ts";
import { condition, holder, job, queue, workload } from "./builders.ts";
import { converged, workloadOf } from "./jobs/converge.ts";
import { unsettled } from "./world.ts";

const said = (type, status, reason, message) => ({ ...condition(type, status, reason), message });
const waiting = (reason, message) => ({ status: { conditions: [said("QuotaReserved", false, reason, message)] } });
const withActive = ([clusterQueue, localQueue], active) => [
  { ...clusterQueue, status: { conditions: [active], pendingWorkloads: 7 } },
  localQueue,
];
const main = (spec = {}) =>
  withActive(queue("main", { cpu: 2, ...spec }), said("Active", true, "Ready", "Can admit new workloads"));
const full = holder("running", { cpu: 2 });
const PREEMPTING = { preemption: { withinClusterQueue: "LowerPriority" } };

function withheld(world) {
  const { writes, tasks } = defaultController(quota).decide(world.statusView("observe"));
  return [...writes.map(({ target, reason }) => `${target.name}: ${reason}`), ...tasks.map(({ reason }) => reason)];
}

test.each([
  ["a Workload that it set aside untested, with no conditions", [main(), full, workload("a"), workload("b")]],
  [
    "one behind the head of a StrictFIFO queue",
    [main({ queueingStrategy: "StrictFIFO" }), workload("a", { cpu: 3 }), workload("b")],
  ],
  [
    "the single reason Pending of older releases",
    [
      main(),
      full,
      workload("w", waiting("Pending", "couldn't assign flavors to pod set main: insufficient unused quota")),
    ],
  ],
  [
    "the reason Inadmissible for a missing queue",
    [workload("w", waiting("Inadmissible", "LocalQueue main doesn't exist"))],
  ],
  [
    "a preemption under way, for a preemptor that is only Pending",
    [
      main(PREEMPTING),
      holder("low"),
      holder("victim", {
        conditions: ["Evicted", "Preempted"].map((type) =>
          said(
            type,
            true,
            type === "Evicted" ? "Preempted" : "InClusterQueue",
            "Preempted to accommodate a workload (UID: uid-w) due to prioritization in the ClusterQueue",
          ),
        ),
      }),
      workload("w", { priority: 1, ...waiting("Pending", "Pending the preemption of 1 workload(s)") }),
    ],
  ],
  ["an inactive Workload that never had quota", [main(), workload("w", { active: false })]],
  [
    "other words for a stopped queue",
    withActive(
      queue("main", { cpu: 1, stopPolicy: "Hold" }),
      said("Active", false, "Stopped", "Can't admit new workloads: Stopped"),
    ),
  ],
  ["queues that have no status or finalizer yet", queue("main", { cpu: 1 })],
])("an observer wants nothing where Kueue leaves %s", (_name, objects) => {
  const world = unsettled(objects);
  expect(withheld(world)).toEqual([]);
  expect(world.decide().writes).not.toEqual([]);
});

test("nor where Kueue runs a Job and reports nothing of its pods", async () => {
  const world = await converged([job("j")]);
  const { metadata, status } = workloadOf(world);
  world.patch(metadata.name, { status: { conditions: status.conditions.filter(({ type }) => type !== "PodsReady") } });
  expect(withheld(world)).toEqual([]);
  expect(world.decide().writes).not.toEqual([]);
});

test.each([
  ["admit", [main(), workload("w", waiting("Pending", ""))], "w: Admit it to ClusterQueue main"],
  ["preempt", [main(PREEMPTING), full, workload("w", { priority: 1 })], "running: Make room for Workload/team/w"],
  [
    "drain",
    [withActive(queue("main", { cpu: 2, stopPolicy: "HoldAndDrain" }), condition("Active", false)), full],
    "running: Evict it",
  ],
  ["complete an admission", [main(), holder("w", { admitted: false })], "w: Admit it"],
  ["close a queue", main({ stopPolicy: "Hold" }), "main: Report"],
  ["stop a Job", [main(), job("j", { suspend: false })], "Stop it"],
])("an observer wants to %s where Kueue has not", (_name, objects, write) => {
  expect(withheld(unsettled(objects))).toEqual([expect.stringContaining(write)]);
});

test("a withheld write ends once Kueue catches up, whichever flavor and words it chooses", () => {
  const world = unsettled([main(), workload("w")]);
  expect(withheld(world)).toHaveLength(1);
  expect(withheld(world.advance(30).patch("w", { status: holder("w").status }))).toEqual([]);
});
