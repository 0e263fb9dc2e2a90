import { expect, test } from "vitest";
import {
  admissionCheck,
  condition,
  FINALIZER,
  holder,
  localQueue,
  queue,
  workload,
  workloadPriorityClass,
} from "./builders.ts";
import { converge } from "./jobs/converge.ts";
import { settled, unsettled } from "./world.ts";

const running = (options) => settled([queue("main", { cpu: 1 }), workload("w", options)]);
const stop = (kind, stopPolicy) => (world) => world.patch(`${kind}/main`, { spec: { stopPolicy } });
const activate = (active) => (world) => world.patch("w", { spec: { active } });

test("admission is one apply, as Kueue's manager, that leaves others' fields out", () => {
  const status = { conditions: [condition("PodsReady", false)], reclaimablePods: [{ name: "main", count: 0 }] };
  const [write] = unsettled([queue("main", { cpu: 1 }), workload("w", { status })]).decide().writes;
  expect(write).toMatchObject({
    verb: "apply",
    subresource: "status",
    manager: "kueue-admission",
    spends: { kind: "admit" },
  });
  expect(write.body.status.reclaimablePods).toBeUndefined();
  expect(write.body.status.conditions).toMatchObject([
    { type: "QuotaReserved", status: "True", message: "Quota reserved in ClusterQueue main", observedGeneration: 1 },
    { type: "Admitted", status: "True", message: "The workload is admitted" },
  ]);
});

test("gives the first reason that applies, as each cause goes", () => {
  const gate = "kueue.x-k8s.io/admission-gated-by";
  const world = settled([workload("w", { active: false, metadata: { annotations: { [gate]: "example.com/hold" } } })]);
  const steps = [
    () => world,
    activate(true),
    () => world.add(localQueue("main", { stopPolicy: "Hold" })),
    stop("LocalQueue", "None"),
    () => world.add(queue("main", { cpu: 1, stopPolicy: "Hold", namespaceSelector: undefined })),
    stop("ClusterQueue", "None"),
    () => world.add(queue("main", { cpu: 1 })),
    () => world.patch("w", { metadata: { annotations: null } }),
  ];
  expect(steps.map((step) => step(world).settle().why("w"))).toEqual([
    "Deactivated: The workload is deactivated",
    "Misconfigured: LocalQueue main doesn't exist",
    "Suspended: LocalQueue main is inactive",
    "Misconfigured: ClusterQueue main doesn't exist",
    "Suspended: ClusterQueue main is inactive",
    "Misconfigured: workload namespace doesn't match ClusterQueue selector",
    "AdmissionGated: Admission is gated by: example.com/hold",
    "QuotaReserved: Quota reserved in ClusterQueue main",
  ]);
});

test.each([
  ["is on hold", { status: { conditions: [condition("QuotaReserved", false, "OnHold")] } }, "OnHold"],
  ["is in a namespace not seen yet", { namespace: "new" }, "PendingEvaluation"],
])("a Workload that %s gets a note and no write", (_name, options, reason) => {
  const { writes, notes } = unsettled([
    queue("main", { cpu: 1 }),
    localQueue("main", { namespace: "new" }),
    workload("w", options),
  ]).decide();
  expect(writes.filter(({ target }) => target.name === "w")).toEqual([]);
  expect(notes).toMatchObject([{ reason }]);
});

test.each([
  ["ClusterQueueStopped", "ClusterQueueRestarted", stop("ClusterQueue", "HoldAndDrain"), stop("ClusterQueue", "None")],
  ["LocalQueueStopped", "LocalQueueRestarted", stop("LocalQueue", "HoldAndDrain"), stop("LocalQueue", "None")],
  ["Deactivated", "Reactivated", activate(false), activate(true)],
])("is evicted as %s, released by its owner, and comes back as %s", (reason, comeback, cause, cure) => {
  const world = cause(running()).settle();
  const { message } = world.condition("w", "Evicted");
  expect(world.condition("w", "Evicted")).toMatchObject({ status: "True", reason });
  expect(world.having("QuotaReserved")).toEqual(["w"]);
  expect(world.release("w").settle().having("QuotaReserved")).toEqual([]);

  expect(cure(world).settle().having("Admitted")).toEqual(["w"]);
  expect(world.condition("w", "Requeued")).toMatchObject({ status: "True", reason: comeback });
  expect(world.condition("w", "Evicted")).toMatchObject({ status: "False", message: `Previously: ${message}` });
  expect(world.get("w").status.schedulingStats.evictions).toEqual([{ reason, underlyingCause: "", count: 1 }]);
});

test("Hold leaves an admitted Workload alone", () => {
  expect(stop("ClusterQueue", "Hold")(running()).settle().having("Evicted")).toEqual([]);
});

test.each([
  [stop("LocalQueue", "Hold"), "Suspended: LocalQueue main is stopped"],
  [stop("ClusterQueue", "HoldAndDrain"), "Suspended: ClusterQueue main is stopped"],
  [(world) => world.delete("LocalQueue/main"), "Misconfigured: LocalQueue main is terminating or missing"],
  [(world) => world.delete("ClusterQueue/main"), "Misconfigured: ClusterQueue main is terminating or missing"],
])("a mere reservation is taken back, whoever wrote it (%#)", (cause, why) => {
  const reserving = holder("w", { admitted: false, conditions: [condition("example.com/Audited", true)] });
  const world = cause(settled([admissionCheck("k"), queue("main", { cpu: 1, checks: ["k"] }), reserving]));
  expect(world.carryOut(world.decide().writes).why("w")).toBe(why);
  expect(world.assignments("w")).toBeUndefined();
  expect([world.settle().having("Evicted"), world.having("example.com/Audited")]).toEqual([[], ["w"]]);
});

test("a leftover admission is removed before a new one is written", () => {
  const world = settled([
    queue("main", { cpu: 1 }),
    holder("w", { usage: { old: { memory: 1 } }, status: { conditions: [] } }),
  ]);
  expect(world.assignments("w")).toEqual([
    { name: "main", count: 1, flavors: { cpu: "standard" }, resourceUsage: { cpu: "1" } },
  ]);
});

const owned = {
  labels: { "kueue.x-k8s.io/job-uid": "1" },
  finalizers: ["example.com/keep", FINALIZER],
  ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid: "1" }],
};

test("a job's Workload that loses its owner is finished and let go", async () => {
  const world = await converge(running({ metadata: owned }).patch("w", { metadata: { ownerReferences: null } }));
  expect(world.condition("w", "Finished")).toMatchObject({ status: "True", reason: "OwnerNotFound" });
  expect(world.get("w").metadata.finalizers).toEqual(["example.com/keep"]);
});

test("a deleted Workload holds quota until it is gone, which only one with no owner is helped to", () => {
  const world = running({ metadata: { ...owned, labels: {}, finalizers: [FINALIZER] } })
    .delete("w")
    .settle();
  expect(world.counts("ClusterQueue/main")).toEqual([0, 1, 1]);
  expect(
    world
      .patch("w", { metadata: { ownerReferences: null } })
      .settle()
      .get("w"),
  ).toBeUndefined();
});

test("a priority follows its class when that changes, and not before", () => {
  const priorityClassRef = { group: "kueue.x-k8s.io", kind: "WorkloadPriorityClass", name: "gold" };
  const world = settled([workloadPriorityClass("gold", 5), workload("w", { priority: 1, priorityClassRef })]);
  expect(world.get("w").spec.priority).toBe(1);
  expect(world.add(workloadPriorityClass("gold", 7)).settle().get("w").spec.priority).toBe(7);
});
