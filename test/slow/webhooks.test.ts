import { readFile } from "node:fs/promises";
import getPort from "get-port";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MERGE_PATCH, pathOf } from "#clusters/api.ts";
import { Connection } from "#clusters/connection.ts";
import { parseKubeconfig } from "#clusters/kubeconfig.ts";
import { quota } from "#engines/quota/index.ts";
import { WebhookKeeper } from "#infra/local/webhooks.ts";
import { parseOneDocument } from "#kube/yaml.ts";
import * as build from "#test/engines/quota/builders.ts";
import { testHost } from "#test/support/host.ts";
import { realQueue } from "#test/support/queues.ts";
import { QUEUE, removeWebhooks, submittedJob, webhookConfigurations } from "#test/support/reviews.ts";
import { intercept, testRig } from "#test/support/rig.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { tender } from "#test/support/serve.ts";
import { tempFolder } from "#test/support/temp.ts";
import { expectSoon } from "#test/support/wait.ts";

let sandbox;
let cluster;
beforeAll(async () => {
  sandbox = await testSandbox({ controllers: [] });
  cluster = kube(sandbox.api);
  for (const name of [build.NAMESPACE, "tender-system"]) await cluster.create(build.namespace(name));
});
afterAll(() => sandbox?.stop());

const UNANSWERED = "failed calling webhook";
const labels = { [QUEUE]: "main" };
const registered = () => webhookConfigurations(sandbox.api);
const isSuspended = async (job) => (await cluster.create(submittedJob(job))).spec.suspend;

const hosted = (options = {}) => testHost({ kubeconfig: sandbox.kubeconfig, ...options });

test("the webhooks answer from ready on, and a restart in observe mode removes them", async () => {
  const data = await tempFolder();
  const host = await hosted({ data });
  expect([await isSuspended({ labels }), await isSuspended({})]).toEqual([true, false]);
  await expect(cluster.create(build.clusterQueue("bad", { cpu: -1 }))).rejects.toThrow("greater than or equal to 0");

  const { namespace } = await realQueue(sandbox.api, 1);
  const queue = await cluster.create(build.localQueue("default", { namespace, clusterQueue: namespace }));
  await expectSoon(() => cluster.get(queue)).toHaveProperty("status.conditions");
  expect(await cluster.create(submittedJob({ namespace }))).toMatchObject({
    metadata: { labels: { [QUEUE]: "default" } },
    spec: { suspend: true },
  });

  expect(await host.stop()).toBe(0);
  await hosted({ data, mode: "observe" });
  expect([await isSuspended({ labels }), await registered()]).toEqual([false, []]);
});

test("so does a restart that leaves the engine out", async () => {
  const data = await tempFolder();
  await (await hosted({ data })).stop();
  await hosted({ data, args: ["--engines", "addons"] });
  expect(await registered()).toEqual([]);
});

test("a dead host blocks only queued work, is reported by an observer, and is replaced by the next", async () => {
  const host = await hosted();
  const queue = await realQueue(sandbox.api, 1);
  const workload = await queue.submit("w");
  const doomed = await queue.submit("doomed", { metadata: { finalizers: ["example.com/hold"] } });
  await cluster.delete(doomed);
  await host.stop("SIGKILL");

  await expect(isSuspended({ labels })).rejects.toThrow(UNANSWERED);
  await expect(queue.submit("late")).rejects.toThrow(UNANSWERED);
  const bystanders = [{}, { labels, namespace: "kube-system" }, { labels, namespace: "tender-system" }];
  expect(await Promise.all(bystanders.map(isSuspended))).toEqual([false, false, false]);
  await cluster.patch(doomed, { metadata: { finalizers: null } });
  expect(await cluster.get(doomed)).toBeUndefined();

  const writeStatus = async (api, fieldManager) => {
    const path = pathOf({ ...workload, plural: "workloads" }, workload.metadata, "status");
    const request = { method: "PATCH", path, query: { fieldManager }, contentType: MERGE_PATCH };
    return (await api.send({ ...request, body: { status: { requeueState: { count: 1 } } } })).status;
  };
  for (const manager of ["kueue-admission", "kueue-job-controller-PodsReady", "kueue-reclaimable-pods"]) {
    expect(await writeStatus(sandbox.api, manager)).toBe(200);
  }
  const colleague = await anotherAdministrator("colleague");
  const others = [[sandbox.api, "kubectl"], [sandbox.api], [colleague, "kueue-admission"]];
  expect(await Promise.all(others.map(([api, manager]) => writeStatus(api, manager)))).toEqual([500, 500, 500]);

  const left = await registered();
  const observer = await hosted({ mode: "observe" });
  await expectSoon(observer.output).toContain(
    "kubectl delete --ignore-not-found mutatingwebhookconfiguration/tender-quota",
  );
  await observer.stop();
  expect(await registered()).toEqual(left);

  await hosted();
  expect(await isSuspended({ labels })).toBe(true);
});

test("of two hosts, the later has the registration, and the one that stays restores it", async () => {
  const [first, second] = [await hosted(), await hosted()];
  const ofSecond = await registered();
  await first.stop();
  expect([await registered(), await isSuspended({ labels })]).toEqual([ofSecond, true]);

  await (await hosted()).stop("SIGKILL");
  await expectSoon(() => isSuspended({ labels }).catch(() => false)).toBe(true);
  await second.stop();
  expect([first.output(), second.output()].map((output) => output.includes("webhooks stay"))).toEqual([false, true]);
});

test("where the API server cannot reach the host, nothing stays registered and the host says why", async () => {
  // Stands in for another machine: the API server's loopback has nobody on the host's port.
  const urls = { webhook: `https://127.0.0.1:${await getPort({ host: "127.0.0.1" })}/webhook` };
  const registrations = [];
  const api = intercept(sandbox.api, (request, send) => {
    if (request.body.webhooks) registrations.push(request.body.webhooks.length);
    return send();
  });
  const rig = await testRig(quota, { api });
  rig.clusters.pop();
  const webhooks = new WebhookKeeper({ ...rig.ports, urls });
  await webhooks.start();
  onTestFinished(() => webhooks.stop());
  const { withoutWebhooks } = await webhooks.whenCalled({ scope: rig.scope });
  expect(withoutWebhooks).toMatch(/cannot reach this machine's loopback address .*connection refused/);
  expect([registrations, await registered()]).toEqual([[1], []]);
  expect(rig.logs).toMatchObject([{ message: expect.stringContaining("not registered") }]);
});

test("the settings file decides which Jobs are queued, once an API server that was away is back", async () => {
  await cluster.create(build.namespace("chosen", { "example.com/team": "a" }));
  await sandbox.stopApiServer();
  const flags = ["--cluster", `hub=${sandbox.kubeconfig}`, "--data", await tempFolder(), "--port", "0"];
  const { child, exit, output } = tender("serve", ...flags, "--mode", "active", "--config", "examples/settings.yaml");
  onTestFinished(() => (child.kill(), exit).then(() => removeWebhooks(sandbox.api)));
  await expectSoon(output).toContain("cannot tell whether Kueue is running");
  await sandbox.startApiServer();
  await expectSoon(output).toMatch(/^ready/m);
  expect([await isSuspended({ namespace: "chosen" }), await isSuspended({ labels })]).toEqual([true, false]);
});

async function anotherAdministrator(name) {
  const [namespace, rbac] = ["default", "rbac.authorization.k8s.io"];
  await cluster.create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } });
  await cluster.create({
    apiVersion: `${rbac}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", name, namespace }],
  });
  const path = pathOf({ apiVersion: "v1", plural: "serviceaccounts" }, { name, namespace }, "token");
  const { token } = (await sandbox.api.send({ method: "POST", path, body: { spec: {} } })).body.status;
  const config = parseOneDocument(await readFile(sandbox.kubeconfig, "utf8"));
  config.users[0].user = { token };
  const api = new Connection(parseKubeconfig(JSON.stringify(config)));
  onTestFinished(() => api.close());
  return api;
}
