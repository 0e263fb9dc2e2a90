import { expect, test } from "vitest";
import { taskSubject } from "#contract/engine.ts";
import { taskHash } from "#runtime/tasks/tasks.ts";
import { admissionCheck, checkState, clusterQueue, FLAVOR, flavor, job, queue, START, workload } from "../builders.ts";
import { unsettled } from "../world.ts";
import { converge, converged, isRunning, K, stateOf, workloadOf } from "./converge.ts";

const SPOT = { key: "spot", operator: "Exists" };
const BLUE = flavor(FLAVOR, { nodeLabels: { pool: "blue" }, tolerations: [SPOT] });
const DRAINED = clusterQueue("main", { cpu: 4, stopPolicy: "HoldAndDrain" });

const templateOf = (world) => world.get("Job/j").spec.template;

async function withCheckUpdate(update, fields = {}) {
  const world = await converged([
    BLUE,
    admissionCheck("gate"),
    queue("main", { cpu: 4, checks: ["gate"] }),
    job("j", fields),
  ]);
  expect(isRunning(world)).toBe(false);
  const admissionChecks = [checkState("gate", "Ready", { podSetUpdates: [{ name: "main", ...update }] })];
  return converge(world.patch(workloadOf(world).metadata.name, { status: { admissionChecks } }));
}

test("a start adds what flavors and checks ask for, and a stop takes back exactly that", async () => {
  const podMetadata = { labels: { app: "a", "job-name": "j" }, annotations: { note: "n" } };
  const pod = { nodeSelector: { disk: "ssd" }, tolerations: [{ key: "own" }] };
  const update = {
    labels: { slot: "7" },
    annotations: { note: "n", ticket: "t" },
    nodeSelector: { zone: "z" },
    tolerations: [SPOT],
  };
  const world = await withCheckUpdate(update, { podMetadata, pod });
  expect(templateOf(world)).toMatchObject({
    metadata: {
      labels: {
        slot: "7",
        [`${K}podset`]: "main",
        [`${K}local-queue-name`]: "main",
        [`${K}cluster-queue-name`]: "main",
      },
      annotations: { ticket: "t", [`${K}workload`]: workloadOf(world).metadata.name },
    },
    spec: { nodeSelector: { disk: "ssd", pool: "blue", zone: "z" }, tolerations: [{ key: "own" }, SPOT] },
  });

  await converge(world.patch("Job/j", { status: { startTime: START } }).add(DRAINED));
  expect(templateOf(world)).toEqual(job("j", { podMetadata, pod }).spec.template);
  expect(world.get("Job/j").status).toEqual({});
});

test.each([
  ["a label of the Job", { labels: { a: "1" } }, { podMetadata: { labels: { a: "2" } } }],
  ["an annotation of the Job", { annotations: { a: "1" } }, { podMetadata: { annotations: { a: "2" } } }],
  ["a node label of its flavor", { nodeSelector: { pool: "red" } }, {}],
])("a check that contradicts %s ends the Workload", async (_name, update, fields) => {
  const world = await withCheckUpdate(update, fields);
  expect([isRunning(world), stateOf(world, "Finished")]).toEqual([false, "True FailedToStart"]);
  expect(world.notes("Job/j")).toEqual([expect.stringContaining("already has another value")]);
});

test.each([
  ["parallelism", {}, 9],
  ["completions too, if asked", { [`${K}job-completions-equal-parallelism`]: "true" }, 4],
])("partial admission shrinks %s, until the stop", async (_name, equal, completions) => {
  const annotations = { [`${K}job-min-parallelism`]: "2", ...equal };
  const world = await converged(job("j", { parallelism: 9, completions: 9, annotations }));
  expect(world.get("Job/j").spec).toMatchObject({ suspend: false, parallelism: 4, completions });
  await converge(world.add(DRAINED));
  expect(world.get("Job/j").spec).toMatchObject({ suspend: true, parallelism: 9, completions: 9 });
});

test("an evicted Job keeps its quota until its pods are gone, and its time is counted", async () => {
  const world = await converged(job("j"));
  await converge(world.patch("Job/j", { status: { active: 1, ready: 1 } }));
  await converge(world.advance(90).add(DRAINED));
  expect([isRunning(world), stateOf(world, "QuotaReserved")]).toEqual([false, "True QuotaReserved"]);

  await converge(world.patch("Job/j", { status: { active: 0, ready: 0 } }));
  expect(workloadOf(world).status).toMatchObject({ accumulatedPastExecutionTimeSeconds: 90 });
  expect(stateOf(world, "Requeued")).toBe("False ClusterQueueStopped");
  expect(stateOf(world, "PodsReady")).toBe("False WaitForStart");
});

test.each([
  ["resumed while it waits is stopped", 9, false],
  ["suspended while it is admitted is started again", 1, true],
])("a Job that is %s", async (_name, cpu, runs) => {
  const world = await converged([BLUE, job("j", { cpu })]);
  const before = templateOf(world).spec;
  await converge(world.patch("Job/j", { spec: { suspend: runs }, status: { startTime: START } }));
  expect([isRunning(world), templateOf(world).spec]).toEqual([runs, before]);
});

test("each time that a waiting Job is resumed, suspending it is a new task and not a repeat", async () => {
  const world = await converged(job("j", { cpu: 9 }));
  const hashes = new Set();
  for (let round = 0; round < 5; round++) {
    const [task] = world.patch("Job/j", { spec: { suspend: false } }).decide().tasks;
    hashes.add(taskHash(task, undefined));
    await converge(world);
  }
  expect(hashes.size).toBe(5);
});

test("a Job is suspended though it is edited between every read and write", async () => {
  const world = await converged(job("j", { cpu: 9 }));
  const { tasks } = world.patch("Job/j", { spec: { suspend: false } }).decide();
  const write = async (one) => world.patch("Job/j", { spec: { backoffLimit: world.advance(1).now % 997 } }).send(one);
  expect(isRunning(await world.runTasks(tasks, { write }))).toBe(false);
});

test("suspending a Job goes before the tasks of those that wait", () => {
  const world = unsettled([queue("main", { cpu: 4 }), job("a"), job("z", { suspend: false })]);
  expect(world.decide().tasks.map(({ reason }) => reason)).toEqual([
    "Stop it: It has no Workload",
    "Create its Workload",
  ]);
});

test("the failures of a Job's other steps do not count against suspending it", () => {
  const world = unsettled([queue("main", { cpu: 4 }), job("j")]);
  const [create] = world.decide().tasks;
  const [suspend] = world.patch("Job/j", { spec: { suspend: false } }).decide().tasks;
  expect(taskSubject(suspend)).not.toBe(taskSubject(create));
});

test("a Workload that is evicted in a decision starts nothing in it", async () => {
  const world = await converged([queue("main", { cpu: 0 }), job("j")]);
  world.carryOut(world.add(clusterQueue("main", { cpu: 4 })).decide().writes);
  const starts = () => world.decide().writes.filter(({ resource }) => resource.kind === "Job");
  expect(starts()).toHaveLength(1);
  world.add(DRAINED);
  expect(starts()).toEqual([]);
});

test.each([
  [
    "evicted",
    (world) => world.add(clusterQueue("main", { cpu: 4, preemption: { withinClusterQueue: "LowerPriority" } })),
  ],
  ["deactivated", (world, name) => world.patch(name, { spec: { active: false } })],
  ["deleted", (world, name) => world.delete(name)],
  ["removed by force", (world, name) => world.patch(name, { metadata: { finalizers: null } }).delete(name)],
  ["finished", (world, name) => world.finish(name)],
  ["orphaned", (world, name) => world.patch(name, { metadata: { ownerReferences: null } })],
])("while a start is open, the quota of a Workload that is %s goes to nobody", async (_name, disturb) => {
  const world = await converged([queue("main", { cpu: 0 }), job("j", { cpu: 4 })]);
  world.carryOut(world.add(clusterQueue("main", { cpu: 4 })).decide().writes).claim();
  expect([...world.starts.keys()]).toEqual(["team/j"]);

  disturb(world, workloadOf(world).metadata.name);
  await converge(world.add(workload("next", { cpu: 4, priority: 1 })));
  expect(world.having("Admitted")).not.toContain("next");

  world.starts.clear();
  await converge(world.delete("Job/j"));
  expect(world.having("Admitted")).toContain("next");
});

test("while a start is open, a Workload that is evicted is not released", async () => {
  const world = await converged([queue("main", { cpu: 0 }), job("j")]);
  world.carryOut(world.add(clusterQueue("main", { cpu: 4 })).decide().writes).claim();
  await converge(world.add(DRAINED));
  expect([stateOf(world, "Evicted"), stateOf(world, "QuotaReserved")]).toEqual([
    "True ClusterQueueStopped",
    "True QuotaReserved",
  ]);
});

test("a release is a claim, so that it cannot cross another pass's start", async () => {
  const world = await converged(job("j"));
  await converge(world.patch("Job/j", { status: { active: 1 } }).add(DRAINED));
  world.patch("Job/j", { status: { active: 0 } }).claim();
  expect([...world.claims.values()]).toEqual([{ kind: "release" }]);
});

test("a preemption is announced once at each step", async () => {
  const main = queue("main", { cpu: 4, preemption: { withinClusterQueue: "LowerPriority" } });
  const world = await converged([main, job("j", { cpu: 4 })]);
  world.events = [];
  await converge(world.add(workload("next", { cpu: 4, priority: 1 })));
  await converge(world.add(clusterQueue("main", { cpu: 5 })));
  expect(world.events.map(({ type, reason }) => `${type} ${reason}`).sort()).toEqual([
    "Normal Admitted",
    "Normal EvictedDueToPreempted",
    "Normal Preempted",
    "Normal PreemptedWorkload",
    "Normal QuotaReserved",
    "Normal Stopped",
    "Warning WaitingForPreemptedWorkloads",
    "Warning WaitingForQuota",
  ]);
});
