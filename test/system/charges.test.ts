import { afterAll, beforeAll, expect, test } from "vitest";
import * as build from "#test/engines/quota/builders.ts";
import { withGeneratedRbac } from "#test/support/least-privilege.ts";
import { realQueue } from "#test/support/queues.ts";
import { POD_CONTROLLERS, runningPods } from "#test/support/running-pods.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { serve } from "#test/support/serve.ts";
import { expectSoon } from "#test/support/wait.ts";

let sandbox;
let cluster;
let host;
let early;

/** A namespace with 4 CPUs. */
async function tenant() {
  const queue = await realQueue(sandbox.api, 4);
  const { namespace } = queue;
  const workloadOf = async (job) => (await queue.all()).find(({ metadata }) => metadata.name.startsWith(`job-${job}-`));
  return {
    ...queue,
    watchPods: () => runningPods(sandbox.api, namespace, { quota: 4 }),
    submit: (name, fields) => cluster.create(build.job(name, { namespace, ...fields })),
    waits: (job, reason) =>
      expectSoon(async () => (await workloadOf(job))?.status?.conditions).toContainEqual(
        expect.objectContaining({ type: "QuotaReserved", status: "False", reason }),
      ),
  };
}

/** A running Job of 3 CPUs as an earlier controller left it, with a Workload that Tender has never been able to read. */
async function withUnreadableWorkload(cpu) {
  const setting = await tenant();
  const { namespace } = setting;
  const { metadata } = await setting.submit("first", { cpu: 3, suspend: false });
  const owner = { apiVersion: "batch/v1", kind: "Job", name: "first", uid: metadata.uid, controller: true };
  const { status, ...workload } = build.holder("unreadable", {
    namespace,
    metadata: { ownerReferences: [owner], finalizers: [build.FINALIZER] },
    clusterQueue: namespace,
    usage: { [namespace]: { cpu } },
    status: { resourceRequests: [{ name: "main", resources: { cpu: "1e999" } }] },
  });
  await cluster.patch(await cluster.create(workload), { status }, "status");
  return setting;
}

beforeAll(async () => {
  sandbox = await testSandbox({ controllers: POD_CONTROLLERS });
  cluster = kube(sandbox.api);
  early = { WaitingForQuota: await withUnreadableWorkload(3), Misconfigured: await withUnreadableWorkload("1e999") };
  host = await serve(await withGeneratedRbac("quota", sandbox));
});
afterAll(async () => {
  await host?.stop();
  await sandbox?.stop();
});

test("a container with only limits is charged what its Pod requests", async () => {
  const { namespace, submit, waits, watchPods } = await tenant();
  const pods = watchPods();
  await cluster.create(build.limitRange("small", [{ type: "Container", defaultRequest: { cpu: "100m" } }], namespace));
  const pod = { containers: [build.container(undefined, { cpu: 3 })] };
  await submit("first", { pod });
  await pods.waitFor({ first: 1 });
  await submit("second", { pod });
  await waits("second", "WaitingForQuota");
  await pods.end("first");
  await pods.waitFor({ second: 1 });
  expect(pods.peak()).toBe(3);
});

test.each([
  ["is charged its admission", "WaitingForQuota"],
  ["holds its queue if its admission is unreadable too", "Misconfigured"],
])("a Workload that is unreadable when first listed %s, and can be deleted", async (_name, reason) => {
  const { namespace, submit, waits, watchPods } = early[reason];
  const pods = watchPods();
  await pods.waitFor({ first: 1 });
  await submit("second", { cpu: 3 });
  await waits("second", reason);
  await cluster.delete(build.workload("unreadable", { namespace }));
  await pods.waitFor({ second: 1 });
  expect(pods.peak()).toBe(3);
});

test("a repeated Event raises a count", async () => {
  const { namespace, submit, watchPods } = await tenant();
  const pods = watchPods();
  await submit("train", {});
  await pods.waitFor({ train: 1 });
  await cluster.patch(build.job("train", { namespace }), { spec: { suspend: true } });
  const starts = async () =>
    (await cluster.list({ apiVersion: "v1", kind: "Event", namespace })).filter(({ reason }) => reason === "Started");
  await expectSoon(starts).toMatchObject([{ count: 2 }]);
});

test("Kueue's CRDs can be deleted while their objects are in use", async () => {
  const path = (plural) => `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${plural}.kueue.x-k8s.io`;
  await (await realQueue(sandbox.api, 1)).submit("holder");
  // The first is held by objects in use, and the others go after the scope has lost a kind that it needs.
  for (const plural of ["resourceflavors", "localqueues", "clusterqueues", "workloads"]) {
    expect(await sandbox.api.send({ method: "DELETE", path: path(plural) })).toMatchObject({ status: 200 });
    const status = async () => (await sandbox.api.send({ method: "GET", path: path(plural) })).status;
    await expect.poll(status, { timeout: 45_000, interval: 250, message: plural }).toBe(404);
  }
});
