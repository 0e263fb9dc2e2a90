import { execFile } from "node:child_process";
import { stat } from "node:fs/promises";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { APPLY_PATCH } from "#clusters/api.ts";
import { childGroups, survivorsIn } from "#test/support/process-groups.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";

const apiVersion = "kueue.x-k8s.io/v1beta2";
const PATIENCE = { timeout: 30_000 };

let sandbox;
let cluster;
let count = 0;

beforeAll(async () => {
  sandbox = await testSandbox();
  cluster = kube(sandbox.api);
});
afterAll(() => sandbox?.stop());

const named = (kind, spec, namespace?) => ({ apiVersion, kind, metadata: { name: `n${++count}`, namespace }, spec });
const clusterQueue = (spec) => named("ClusterQueue", spec);
const localQueue = (spec) => named("LocalQueue", spec, "default");
const podSet = (fields = {}) => ({ template: { spec: { containers: [{ name: "c" }] } }, ...fields });
const workload = (spec = {}) => named("Workload", { queueName: "q", podSets: [podSet()], ...spec }, "default");
const quota = (fields, coveredResources = ["cpu"]) => ({
  resourceGroups: [{ coveredResources, flavors: [{ name: "f", resources: [{ name: "cpu", ...fields }] }] }],
});
const condition = (type, status = "True") => ({ type, status, reason: "Test" });
const priorityClassRef = { group: "kueue.x-k8s.io", kind: "WorkloadPriorityClass", name: "high" };
const reserve = (target, podSetAssignments = [{ name: "main" }]) =>
  cluster.setConditions(target, [condition("QuotaReserved")], { admission: { clusterQueue: "q", podSetAssignments } });

// With TENDER_TEST_CRDS, the same cases show that upstream's CRDs agree with the sandbox's.
describe.concurrent("the quota CRDs", () => {
  test.each([
    [
      "a ClusterQueue",
      clusterQueue({ fairSharing: {} }),
      {
        queueingStrategy: "BestEffortFIFO",
        stopPolicy: "None",
        fairSharing: { weight: 1 },
        flavorFungibility: { whenCanBorrow: "MayStopSearch", whenCanPreempt: "TryNextFlavor" },
        preemption: {
          withinClusterQueue: "Never",
          reclaimWithinCohort: "Never",
          borrowWithinCohort: { policy: "Never" },
        },
      },
    ],
    ["a LocalQueue", localQueue({}), { stopPolicy: "None" }],
    ["a Workload", workload(), { active: true, queueName: "q", podSets: [podSet({ name: "main", count: 1 })] }],
  ])("fill in the defaults of %s", async (_name, object, spec) => {
    expect((await cluster.create(object)).spec).toEqual(spec);
  });

  test.each([
    ["an unknown strategy", clusterQueue({ queueingStrategy: "Random" }), /queueingStrategy: Unsupported value/],
    ["a malformed quantity", clusterQueue(quota({ nominalQuota: "2 cores" })), /nominalQuota/],
    [
      "a covered resource with no quota",
      clusterQueue(quota({ nominalQuota: 1 }, ["cpu", "memory"])),
      /coveredResources/,
    ],
    [
      "borrowing with no cohort",
      clusterQueue(quota({ nominalQuota: 1, borrowingLimit: 1 })),
      /borrowingLimit must be nil/,
    ],
    [
      "preempting to borrow without reclaiming",
      clusterQueue({ preemption: { borrowWithinCohort: { policy: "LowerPriority" } } }),
      /reclaimWithinCohort/,
    ],
    [
      "a preference that no search would use",
      clusterQueue({ flavorFungibility: { preference: "PreemptionOverBorrowing" } }),
      /TryNextFlavor/,
    ],
    ["a minCount above the count", workload({ podSets: [podSet({ count: 2, minCount: 3 })] }), /minCount/],
    ["two pod sets of one name", workload({ podSets: [podSet(), podSet()] }), /Duplicate value/],
    ["a priority class with no priority", workload({ priorityClassRef }), /priorityClassRef/],
  ])("refuse %s", async (_name, object, reason) => {
    await expect(cluster.create(object)).rejects.toThrow(reason);
  });

  test.each([
    ["a negative quota, which is for the webhook to refuse", quota({ nominalQuota: -1 })],
    ["a lendingLimit with no cohort, likewise", quota({ nominalQuota: "1.5Gi", lendingLimit: "1e3" })],
    ["borrowing in a cohort", { cohortName: "pool", ...quota({ nominalQuota: "3E", borrowingLimit: "500m" }) }],
    ["a preference", { flavorFungibility: { whenCanBorrow: "TryNextFlavor", preference: "PreemptionOverBorrowing" } }],
    [
      "preempting to borrow",
      { preemption: { reclaimWithinCohort: "Any", borrowWithinCohort: { policy: "LowerPriority" } } },
    ],
  ])("accept %s", async (_name, spec) => {
    expect(await cluster.create(clusterQueue(spec))).toMatchObject({ spec });
  });

  test.each([
    ["a LocalQueue's clusterQueue", localQueue({ clusterQueue: "a" }), { clusterQueue: "b" }],
    ["a check's controllerName", named("AdmissionCheck", { controllerName: "a" }), { controllerName: "b" }],
  ])("keep %s from changing", async (_name, object, spec) => {
    await expect(cluster.patch(await cluster.create(object), { spec })).rejects.toThrow("field is immutable");
  });

  test.each([
    ["queueName", { queueName: "other" }],
    ["priorityClassRef.kind", { priorityClassRef: { group: "scheduling.k8s.io", kind: "PriorityClass" } }],
  ])("freeze a Workload's %s only while it reserves quota", async (field, spec) => {
    const created = await cluster.create(workload({ priority: 1, priorityClassRef }));
    await reserve(created);
    await expect(cluster.patch(created, { spec })).rejects.toThrow(`${field} is immutable`);
    await cluster.setConditions(created, [condition("QuotaReserved", "False")], { admission: null });
    expect(await cluster.patch(created, { spec })).toMatchObject({ spec });
  });

  test("refuse an admission that leaves out a pod set", async () => {
    const created = await cluster.create(workload({ podSets: [podSet(), podSet({ name: "workers" })] }));
    await expect(reserve(created)).rejects.toThrow("podSetAssignments");
  });

  const lastTransitionTime = "2026-01-01T00:00:00Z";
  test.each([
    ["conditions", (key) => ({ conditions: [{ ...condition(key), message: "", lastTransitionTime }] })],
    ["admissionChecks", (name) => ({ admissionChecks: [{ name, state: "Ready", message: "", lastTransitionTime }] })],
    ["admission.podSetAssignments", (name) => ({ admission: { podSetAssignments: [{ name }] } })],
    ["reclaimablePods", (name) => ({ reclaimablePods: [{ name, count: 1 }] })],
    ["resourceRequests", (name) => ({ resourceRequests: [{ name }] })],
    [
      "schedulingStats.evictions",
      (reason) => ({ schedulingStats: { evictions: [{ reason, underlyingCause: "", count: 1 }] } }),
    ],
  ])("let two managers share a Workload's %s", async (list, statusFor) => {
    const created = await cluster.create(workload());
    for (const fieldManager of ["one", "two"]) {
      await sandbox.api.send({
        method: "PATCH",
        path: `/apis/${apiVersion}/namespaces/default/workloads/${created.metadata.name}/status`,
        query: { fieldManager, force: "true" },
        contentType: APPLY_PATCH,
        body: { apiVersion, kind: "Workload", status: statusFor(fieldManager) },
      });
    }
    expect(await cluster.get(created)).toHaveProperty(`status.${list}.length`, 2);
  });
});

describe("a sandbox", () => {
  test("has a kubeconfig that only its user can read", async () => {
    expect((await stat(sandbox.kubeconfig)).mode & 0o777).toBe(0o600);
  });

  test("answers kubectl, with short names and columns", async ({ skip }) => {
    skip(!sandbox.kubectl, "there is no kubectl");
    const { metadata } = await cluster.create(clusterQueue({ cohortName: "research" }));
    const flags = ["--kubeconfig", sandbox.kubeconfig, "--cache-dir", sandbox.dir];
    const { stdout } = await promisify(execFile)(sandbox.kubectl, [...flags, "get", "cq", metadata.name]);
    expect(stdout).toMatch(/COHORT.*\n.*research/);
  });

  test("collects a custom resource whose owner is gone", async ({ skip }) => {
    skip(!sandbox.hasControllerManager, "there is no kube-controller-manager");
    const owner = await cluster.create(localQueue({}));
    const { name, uid } = owner.metadata;
    const owned = await cluster.create(workload());
    await cluster.patch(owned, { metadata: { ownerReferences: [{ apiVersion, kind: owner.kind, name, uid }] } });
    await cluster.delete(owner);
    await expect.poll(() => cluster.get(owned), PATIENCE).toBeUndefined();
  });

  test("keeps its objects and its address through an outage of the API server", async () => {
    const created = await cluster.create(workload());
    await sandbox.stopApiServer();
    await expect(cluster.get(created)).rejects.toMatchObject({ status: 0 });
    await sandbox.startApiServer();
    expect(await cluster.get(created)).toEqual(created);
  });

  test("leaves no process and no folder once stopped", async () => {
    const groups = childGroups();
    expect(groups).toHaveLength(sandbox.hasControllerManager ? 3 : 2);
    await sandbox.stop();
    await expect.poll(() => survivorsIn(groups)).toEqual([]);
    await expect(stat(sandbox.dir)).rejects.toThrow("ENOENT");
  });

  test("reports a controller manager that dies at its start, and stops the rest", async ({ skip }) => {
    skip(!sandbox.hasControllerManager, "there is no kube-controller-manager");
    const start = testSandbox({ controllers: ["no-such-controller"], crds: [] });
    await expect(start).rejects.toThrow(/kube-controller-manager ended with status 1.*no-such-controller/);
    expect(childGroups()).toEqual([]);
  });
});
