import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { defaultController } from "#runtime/scopes.ts";
import * as build from "./builders.ts";
import { converge, converged, isRunning, workloadOf } from "./jobs/converge.ts";
import { settled } from "./world.ts";

const { FINALIZER, holder, queue, workload } = build;
const HUGE = "1e999";
const SPOILED = { resourceRequests: [{ name: "main", resources: { cpu: HUGE } }] };
const guarded = (object) => ({ ...object, metadata: { ...object.metadata, finalizers: [FINALIZER] } });
const nested = (levels) => (levels === 0 ? {} : { a: nested(levels - 1) });

test.each([
  ["a bad quantity", SPOILED],
  ["a bad list of conditions", { conditions: 7 }],
  ["too large a status", { nominatedClusterNames: ["a".repeat(500_000)] }],
  ["too deep a status", { unhealthyNodes: nested(1100) }],
])("a Workload that is first seen with %s is charged what its admission says", (_name, status) => {
  const world = settled([queue("main", { cpu: 3 }), holder("bad", { cpu: 2, status }), workload("a"), workload("b")]);
  expect(world.row("bad").state).toBe("Unreadable");
  expect([world.assignments("a")?.length, world.assignments("b")]).toEqual([1, undefined]);
  expect(world.totals("ClusterQueue/main")).toEqual(["3"]);
});

test("an unreadable Workload is charged from its admission until it finishes, whoever writes those", () => {
  const world = settled([queue("main", { cpu: 1 }), workload("bad", { status: SPOILED })]);
  world.patch("bad", { status: holder("bad").status }).add(workload("next"));
  expect(world.settle().assignments("next")).toBeUndefined();
  expect(world.finish("bad").settle().assignments("next")).toBeDefined();
});

test.each([
  ["usage", { usage: { standard: { cpu: HUGE } } }],
  ["ClusterQueue", { clusterQueue: 7 }],
])("an admission whose %s cannot be read holds that queue alone, which lends nothing", (_name, fields) => {
  const world = settled([
    queue("main", { cpu: 4, cohortName: "pool" }),
    queue("other", { cpu: 1, cohortName: "pool" }),
  ]);
  const others = ["own", "borrower"].map((name) => workload(name, { queueName: "other" }));
  world.add(holder("bad", fields), workload("w"), others).settle();
  expect(world.having("Admitted")).toEqual(["bad", "own"]);
  expect(world.why("w")).toBe(
    "Misconfigured: ClusterQueue main is held, since the admission of a Workload (UID: uid-bad) cannot be read",
  );
  expect(world.condition("ClusterQueue/main", "Active")).toMatchObject({
    reason: "WorkloadUnreadable",
    message: expect.stringContaining("team/bad"),
  });
  expect(world.delete("bad").settle().having("Admitted")).toEqual(["borrower", "own", "w"]);
});

test("what is borrowed through a ClusterQueue that was never readable stays charged to its cohort", () => {
  const bad = queue("bad", { cpu: 0, cohortName: "pool", stopPolicy: "Maybe" });
  const main = queue("main", { cpu: 1, cohortName: "pool" });
  const world = settled([main, bad, holder("borrower", { queueName: "bad" }), workload("w")]);
  expect(world.having("Admitted")).toEqual(["borrower"]);
});

test.each([
  ["ClusterQueue/bad", build.clusterQueue("bad", { cpu: HUGE })],
  ["ResourceFlavor/bad", build.flavor("bad", { nodeLabels: 1 })],
  ["AdmissionCheck/bad", build.admissionCheck("bad", { controllerName: 1 })],
  ["Workload/bad", holder("bad", { status: SPOILED })],
])("an unreadable %s can be deleted", (name, object) => {
  const world = settled([guarded(object)]);
  expect(world.delete(name).settle().get(name)).toBeUndefined();
});

test("an unreadable ClusterQueue stays while a Workload holds its quota", () => {
  const world = settled([guarded(build.clusterQueue("main", { cpu: HUGE })), holder("h")]);
  expect(world.delete("ClusterQueue/main").settle().get("ClusterQueue/main")).toBeDefined();
  expect(world.finish("h").settle().get("ClusterQueue/main")).toBeUndefined();
});

test("deleting a Job's unreadable Workload stops the Job first, and queues it afresh", async () => {
  const world = await converged(build.job("j"));
  const { name, creationTimestamp } = workloadOf(world).metadata;
  world.patch("Job/j", { status: { active: 1 } }).patch(name, { status: SPOILED });
  await converge(world.delete(name));
  expect([isRunning(world), workloadOf(world).metadata.creationTimestamp]).toEqual([false, creationTimestamp]);
  await converge(world.patch("Job/j", { status: { active: 0 } }));
  expect([isRunning(world), workloadOf(world).status.resourceRequests]).toEqual([true, undefined]);
});

test("the deletion of an unreadable Job does not wait for its Workload's finalizer", async () => {
  const world = await converged(build.job("j"));
  const spec = { template: { spec: { overhead: { cpu: HUGE } } } };
  await converge(world.patch("Job/j", { spec, metadata: { finalizers: ["foregroundDeletion"] } }).delete("Job/j"));
  expect(workloadOf(world).metadata.finalizers).toBeUndefined();
});

test("a flavor in use goes only with its CRD, which is watched once every flavor is being deleted", () => {
  const name = "resourceflavors.kueue.x-k8s.io";
  const world = settled([queue("main", { cpu: 1 })]);
  const watched = () =>
    defaultController(quota)
      .watches(world.statusView())
      .map((watch) => watch.name);
  expect(watched()).not.toContain(name);
  expect(world.delete("ResourceFlavor/standard").settle().all("ResourceFlavor")).toHaveLength(1);
  expect(watched()).toContain(name);

  const metadata = { name, deletionTimestamp: build.START, finalizers: ["customresourcecleanup.apiextensions.k8s.io"] };
  world.add({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata,
    spec: { versions: [] },
  });
  expect(world.settle().all("ResourceFlavor")).toEqual([]);
});
