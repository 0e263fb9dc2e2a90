import { setTimeout as sleep } from "node:timers/promises";
import { percentiles, range } from "../figures.ts";
import { condition, each, holds, until } from "./driver.ts";

const apiVersion = "kueue.x-k8s.io/v1beta2";
const API = `/apis/${apiVersion}`;
const WORKLOADS = `${API}/namespaces/bench/workloads`;
const QUEUES = 30;

function workload(index) {
  const containers = [{ name: "c", image: "pause", resources: { requests: { cpu: "1" } } }];
  const podSets = [{ name: "main", count: 1, template: { spec: { restartPolicy: "Never", containers } } }];
  const spec = { queueName: `q${index % QUEUES}`, podSets };
  return { apiVersion, kind: "Workload", metadata: { name: `w${index}` }, spec };
}

/** Thirty held queues in five cohorts, with `size` pending Workloads. Returns the action that opens them. */
export async function heldQueues(hub, cpuPerQueue, size) {
  const create = (path, kind, name, spec?) =>
    hub.call("POST", API + path, { apiVersion, kind, metadata: { name }, spec });
  await hub.createNamespace("bench");
  await create("/resourceflavors", "ResourceFlavor", "default");
  await each(range(QUEUES), async (index) => {
    const flavors = [{ name: "default", resources: [{ name: "cpu", nominalQuota: cpuPerQueue }] }];
    await create("/clusterqueues", "ClusterQueue", `q${index}`, {
      cohortName: `c${index % 5}`,
      namespaceSelector: {},
      stopPolicy: "Hold",
      resourceGroups: [{ coveredResources: ["cpu"], flavors }],
    });
    await create("/namespaces/bench/localqueues", "LocalQueue", `q${index}`, { clusterQueue: `q${index}` });
  });
  await each(range(size), (index) => hub.call("POST", WORKLOADS, workload(index)));
  const open = (index) => hub.call("PATCH", `${API}/clusterqueues/q${index}`, { spec: { stopPolicy: "None" } });
  return () => each(range(QUEUES), open);
}

export function watchAdmitted(hub, onAdmitted = (_workload) => {}) {
  const admitted = new Set();
  hub.watch(WORKLOADS, (object) => {
    if (!holds(object, "Admitted") || admitted.has(object.metadata.name)) return;
    admitted.add(object.metadata.name);
    onAdmitted(object);
  });
  return admitted;
}

/** With `applies`, by server-side apply, as Kueue and Tender admit. */
async function floor({ hub, size, applies = false }) {
  await heldQueues(hub, size, size);
  const admitted = watchAdmitted(hub);
  const podSetAssignments = [{ name: "main", count: 1, flavors: { cpu: "default" }, resourceUsage: { cpu: "1" } }];
  const admit = (index) =>
    hub.call("PATCH", `${WORKLOADS}/w${index}/status${applies ? "?fieldManager=bench&force=true" : ""}`, {
      ...(applies && { apiVersion, kind: "Workload", metadata: { name: `w${index}` } }),
      status: {
        admission: { clusterQueue: `q${index % QUEUES}`, podSetAssignments },
        conditions: [condition("QuotaReserved", "QuotaReserved"), condition("Admitted", "Admitted")],
      },
    });
  return hub.timed(
    () => each(range(size), admit),
    () => admitted.size === size,
  );
}

async function burst({ hub, size }) {
  const open = await heldQueues(hub, size, size);
  const admitted = watchAdmitted(hub);
  return hub.timed(open, () => admitted.size === size);
}

async function drain({ hub, size }) {
  const cpuPerQueue = 5;
  const open = await heldQueues(hub, cpuPerQueue, size);
  const running = new Set();
  let peakRunning = 0;
  hub.watch(WORKLOADS, (object) => {
    running[holds(object, "QuotaReserved") && !holds(object, "Finished") ? "add" : "delete"](object.metadata.name);
    peakRunning = Math.max(peakRunning, running.size);
  });
  const finish = (object) =>
    hub.setConditions(`${WORKLOADS}/${object.metadata.name}`, { Finished: "Succeeded" }, object);
  const admitted = watchAdmitted(hub, (object) => void sleep(200).then(() => finish(object)));
  const result = await hub.timed(open, () => admitted.size === size && running.size === 0);
  if (peakRunning > cpuPerQueue * QUEUES) throw new Error(`${peakRunning} Workloads held quota at once.`);
  return { ...result, peakRunning };
}

async function latency({ hub }) {
  const count = 100;
  await (await heldQueues(hub, count, 0))();
  const admitted = watchAdmitted(hub);
  await hub.quiet();
  const samples = [];
  for (const index of range(count)) {
    const began = performance.now();
    await hub.call("POST", WORKLOADS, workload(index));
    await until(() => admitted.has(`w${index}`));
    samples.push(performance.now() - began);
    await sleep(150);
  }
  return percentiles(samples);
}

export const quota = {
  size: 3000,
  floor,
  jobs: { "quota-burst": burst, "quota-drain": drain, "quota-latency": latency },
};

export const quotaByApply = {
  ...quota,
  hasTender: false,
  jobs: { "quota-floor-apply": (parts) => floor({ ...parts, applies: true }) },
};
