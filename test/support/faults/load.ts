import { expect, onTestFinished } from "vitest";
import { findCondition } from "#kube/conditions.ts";
import * as build from "#test/engines/addons/builders.ts";
import { realQueue } from "#test/support/queues.ts";
import { kube } from "#test/support/sandbox.ts";
import { outsideWatcher } from "./watcher.ts";

const QUOTA = 12;
const WORKLOADS = 36;
const FINISHED_AT_ONCE = 4;
const SLOTS = 2;
const CLUSTERS = "abcdefgh".split("");

/** Each limit was reached and never passed. */
export const FLAWLESS = { mostAdmitted: QUOTA, mostUpdating: SLOTS, unfinished: [] };

const PATIENCE = { timeout: 60_000, interval: 50 };
const until = async (holds, message) => await expect.poll(holds, { ...PATIENCE, message }).toBeTruthy();
/** A user's write fails while the API server or a webhook is away. */
const insist = (write) => until(write, "a user's write lands");

const conditionOf = (status, type) => findCondition(status?.conditions, type);
const isFinished = ({ status }) => conditionOf(status, "Finished")?.status === "True";
const holdsQuota = (workload) => workload.status?.admission !== undefined && !isFinished(workload);
const hashOf = ({ status }) => status?.configReferences?.[0]?.desiredConfig?.specHash;

/** The clusters that add-ons roll out to. */
export async function createFleet(api) {
  const hub = kube(api);
  const { status, ...decision } = build.decision("fleet", CLUSTERS);
  const decisions = status.decisions.map((one) => ({ ...one, reason: "" }));
  for (const name of [build.HUB, ...CLUSTERS])
    await hub.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  for (const name of CLUSTERS) await hub.create({ ...build.cluster(name), spec: { hubAcceptsClient: true } });
  await hub.create(build.deploymentConfig("v1"));
  await hub.create(build.placement("fleet"));
  await hub.patch(await hub.create(decision), { status: { decisions } }, "status");
}

/** A full queue and a progressive rollout, which go on only as the test finishes what Tender has started. */
export async function startLoad(api) {
  const queue = await realQueue(api, QUOTA);
  const parts = [await draining(api, queue), await rolling(api, queue.namespace)];
  const whenFull = () => Promise.all(parts.map((part) => part.whenFull()));
  const step = () => whenFull().then(() => Promise.all(parts.map((part) => part.finishSome())));
  return {
    submit: queue.submit,
    /** Only what is as full as it can be would show one start too many. */
    whenFull,
    /** Finishes something of each, once both are full. */
    step,
    /** Steps to the end, and answers with what the watchers saw. */
    async finish() {
      while (!parts.every((part) => part.isDone())) await step();
      return Object.assign({}, ...(await Promise.all(parts.map((part) => part.outcome()))));
    },
  };
}

async function draining(api, queue) {
  for (let index = 0; index < WORKLOADS; index++) await queue.submit(`w${index}`);
  const path = `/apis/kueue.x-k8s.io/v1beta2/namespaces/${queue.namespace}/workloads`;
  const watcher = outsideWatcher(api, path, (workloads) => workloads.filter(holdsQuota).length);
  const finished = new Set();
  const left = () => [...watcher.objects.values()].filter(({ metadata }) => !finished.has(metadata.name));
  const isDone = () => watcher.objects.size > 0 && left().length === 0;
  const isFull = () => watcher.objects.size > 0 && left().filter(holdsQuota).length >= Math.min(QUOTA, left().length);
  return {
    isDone,
    whenFull: () => until(isFull, "the queue fills"),
    async finishSome() {
      for (const { metadata } of left().filter(holdsQuota).slice(0, FINISHED_AT_ONCE)) {
        await insist(() => queue.finish(metadata.name));
        finished.add(metadata.name);
      }
    },
    async outcome() {
      const workloads = await queue.all();
      const unfinished = workloads.filter((one) => !isFinished(one) || !conditionOf(one.status, "Admitted"));
      return { mostAdmitted: watcher.peak, unfinished };
    },
  };
}

async function rolling(api, name) {
  const hub = kube(api);
  const rolloutStrategy = build.progressive({ maxConcurrency: SLOTS });
  const placements = [{ name: "fleet", configs: [build.MAIN], rolloutStrategy }];
  const addOn = await hub.create(build.addOn({ name, defaults: [build.HASHED], placements }));
  onTestFinished(() => hub.delete(addOn));

  const updated = new Set();
  const holdsSlot = (one) => one.metadata.name === name && hashOf(one) && !updated.has(one.metadata.namespace);
  const path = `/apis/${build.GROUP}/v1beta1/managedclusteraddons`;
  const watcher = outsideWatcher(api, path, (installations) => installations.filter(holdsSlot).length);
  const underWay = () => [...watcher.objects.values()].filter(holdsSlot);
  const isDone = () => updated.size === CLUSTERS.length;

  async function playAgent(installation) {
    const { namespace } = installation.metadata;
    const hashes = { [`${build.MAIN.resource}.${build.GROUP}/${build.HUB}/main`]: hashOf(installation) };
    const { status, metadata, ...type } = build.work(namespace, hashes, { name });
    const labels = { "open-cluster-management.io/addon-name": name };
    updated.add(namespace);
    await insist(async () =>
      hub.setConditions(await hub.apply({ ...type, metadata: { ...metadata, labels }, spec: {} }), status.conditions),
    );
    await insist(() => hub.setConditions(installation, [build.condition("ManifestApplied", "AddonManifestApplied")]));
  }

  return {
    isDone,
    whenFull: () => until(() => underWay().length >= Math.min(SLOTS, CLUSTERS.length - updated.size), "slots fill"),
    async finishSome() {
      for (const installation of underWay().slice(0, 1)) await playAgent(installation);
    },
    async outcome() {
      const progress = async () => conditionOf((await hub.get(addOn)).status?.installProgressions?.[0], "Progressing");
      await expect.poll(progress, PATIENCE).toMatchObject({ reason: "Completed" });
      return { mostUpdating: watcher.peak };
    },
  };
}
