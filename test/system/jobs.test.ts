import { afterAll, beforeAll, expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { isTrue } from "#kube/conditions.ts";
import * as build from "#test/engines/quota/builders.ts";
import { realQueue } from "#test/support/queues.ts";
import { intercept, testRig } from "#test/support/rig.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { formatTime } from "#util/time.ts";

const STOPPING = "kueue.x-k8s.io/stopping";
const NO_ANSWER = { status: 0, body: { message: "socket hang up" } };

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ controllers: [] });
});
afterAll(() => sandbox?.stop());

/** A queue with room for one Job, and a rig whose writes to that namespace's Jobs go through `faults.onJobWrite`. */
async function setUp(options = {}) {
  const cluster = kube(sandbox.api);
  const queue = await realQueue(sandbox.api, 1);
  const { namespace } = queue;
  await cluster.patch(build.flavor(namespace), { spec: { nodeLabels: { pool: "blue" } } });
  const faults = { onJobWrite: undefined };
  const api = intercept(sandbox.api, (request, send) =>
    faults.onJobWrite && request.path.includes(`${namespace}/jobs/`) ? faults.onJobWrite(request, send) : send(),
  );
  const rig = await testRig(quota, { api, ...options });
  const named = (name, fields = {}) => build.job(name, { namespace, ...fields });
  const events = () => cluster.list({ apiVersion: "v1", kind: "Event", namespace });
  return {
    cluster,
    queue,
    faults,
    rig,
    writes: api.writes,
    /** After any backoff. */
    converge: () => (rig.clock.skip(60_000), rig.converge()),
    submit: (name, fields = {}) => cluster.create(named(name, fields)),
    job: (name) => cluster.get(named(name)),
    workloadOf: async (name) => (await queue.all()).find(({ metadata }) => metadata.name.startsWith(`job-${name}-`)),
    drain: () => cluster.patch(build.clusterQueue(namespace), { spec: { stopPolicy: "HoldAndDrain" } }),
    eventReasons: async () =>
      (await events()).map(({ involvedObject, reason }) => `${involvedObject.kind} ${String(reason)}`),
  };
}

test.each([1, 2])("a stop that is cut off after write %i keeps the quota, and is resumed", async (allowed) => {
  const { cluster, faults, rig, converge, submit, job, workloadOf, drain } = await setUp();
  await submit("train");
  await converge();
  await cluster.patch(await job("train"), { status: { startTime: formatTime(Date.now()) } }, "status");

  let sent = 0;
  faults.onJobWrite = (_request, send) => (sent++ < allowed ? send() : NO_ANSWER);
  await drain();
  await converge();
  const interrupted = await job("train");
  expect(interrupted.spec).toMatchObject({ suspend: true, template: { spec: { nodeSelector: { pool: "blue" } } } });
  expect(interrupted.metadata.annotations[STOPPING]).toBe("true");
  expect((await workloadOf("train")).status.admission).toBeDefined();

  faults.onJobWrite = undefined;
  rig.clock.skip(60_000);
  await rig.instance()();
  const { metadata, spec, status } = await job("train");
  expect(metadata.annotations?.[STOPPING]).toBeUndefined();
  expect(status.startTime).toBeUndefined();
  expect(spec.template.spec.nodeSelector).toBeUndefined();
  expect((await workloadOf("train")).status.admission).toBeUndefined();
  expect((await rig.snapshot()).tasks.size).toBe(0);
});

/** Leaves the start of `first` on its way for as long as the test likes, with every fence failing too. */
async function withStartInFlight() {
  const setting = await setUp();
  const held = [];
  setting.faults.onJobWrite = (request, send) => {
    if (!request.path.endsWith("/first")) return send();
    if (request.body.spec?.suspend === false) held.push(send);
    return NO_ANSWER;
  };
  await setting.submit("first");
  await setting.converge();
  expect(held).toHaveLength(1);
  return { ...setting, deliverStart: () => held[0]({ signal: undefined }) };
}

test("an evicted Workload is not released under a start that may yet land, and its Job is stopped if it does", async () => {
  const { faults, converge, job, workloadOf, drain, deliverStart } = await withStartInFlight();
  await drain();
  await converge();
  const { status } = await workloadOf("first");
  expect([isTrue(status.conditions, "Evicted"), isTrue(status.conditions, "QuotaReserved")]).toEqual([true, true]);

  expect((await deliverStart()).status).toBe(200);
  faults.onJobWrite = undefined;
  await converge();
  expect((await job("first")).spec.suspend).toBe(true);
  expect((await workloadOf("first")).status.admission).toBeUndefined();
});

test("deactivation frees no quota under a start that may yet land, and once it is fenced it no longer can", async () => {
  const { cluster, faults, converge, submit, job, workloadOf, deliverStart } = await withStartInFlight();
  await cluster.patch(await workloadOf("first"), { spec: { active: false } });
  await submit("second");
  await converge();
  expect((await job("second")).spec.suspend).toBe(true);

  faults.onJobWrite = undefined;
  await converge();
  expect((await job("second")).spec.suspend).toBe(false);
  expect((await deliverStart()).status).toBe(409);
});

test("with no webhook, a waiting Job is suspended at once however often it is resumed", async () => {
  const { cluster, rig, converge, submit, job } = await setUp();
  await submit("huge", { cpu: 9 });
  await converge();
  for (let round = 0; round < 8; round++) {
    await cluster.patch(await job("huge"), { spec: { suspend: false } });
    await rig.converge();
    expect((await job("huge")).spec.suspend).toBe(true);
  }
  expect((await rig.notes()).map(({ reason }) => reason)).not.toContain("Repeating");
});

test("a Job's life is announced once, and its environment stays out of the table", async () => {
  const { rig, writes, converge, submit, job, eventReasons } = await setUp();
  const env = [{ name: "TOKEN", value: "canary" }];
  const ports = [{ containerPort: 80 }];
  await submit("train", { pod: { containers: [build.container({ cpu: "0.5" }, undefined, { env, ports })] } });
  await submit("huge", { cpu: 9 });
  await converge();
  expect((await job("train")).spec.suspend).toBe(false);

  const before = writes.length;
  await converge();
  expect(writes).toHaveLength(before);
  await expect
    .poll(async () => (await eventReasons()).sort())
    .toEqual([
      "Job CreatedWorkload",
      "Job CreatedWorkload",
      "Job Started",
      "Workload Admitted",
      "Workload ExceedsMaxQuota",
      "Workload QuotaReserved",
    ]);
  expect(await rig.decoded()).not.toMatch(/canary|CreatedWorkload/);
});

test("observing sends neither a write nor an Event, and leaves nothing of a Job that is gone", async () => {
  const { cluster, rig, writes, converge, submit } = await setUp({ mode: "observe" });
  const job = await submit("train");
  const withheld = async () => [...(await rig.snapshot()).tasks.keys()].filter((key) => key.includes(job.metadata.uid));
  await converge();
  expect(await withheld()).toHaveLength(1);

  await cluster.delete(job);
  await converge();
  expect(await withheld()).toEqual([]);
  expect(writes).toEqual([]);
});
