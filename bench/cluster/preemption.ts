import { setTimeout as sleep } from "node:timers/promises";
import { range } from "../figures.ts";
import { each, holds, until } from "./driver.ts";

const apiVersion = "kueue.x-k8s.io/v1beta2";
const API = `/apis/${apiVersion}`;
const JOBS = "/apis/batch/v1/namespaces/bench/jobs";
const STOPPING_MS = 1000;

function job(priority, index) {
  const labels = { "kueue.x-k8s.io/queue-name": "main", "kueue.x-k8s.io/priority-class": priority };
  const containers = [{ name: "c", image: "pause", resources: { requests: { cpu: "1" } } }];
  const spec = { suspend: true, template: { spec: { restartPolicy: "Never", containers } } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name: `${priority}-${index}`, labels }, spec };
}

async function createQueue(hub, cpu) {
  const create = (path, kind, name, fields = {}) =>
    hub.call("POST", API + path, { apiVersion, kind, metadata: { name }, ...fields });
  await hub.createNamespace("bench");
  await create("/resourceflavors", "ResourceFlavor", "default");
  await create("/workloadpriorityclasses", "WorkloadPriorityClass", "low", { value: 0 });
  await create("/workloadpriorityclasses", "WorkloadPriorityClass", "high", { value: 100 });
  const flavors = [{ name: "default", resources: [{ name: "cpu", nominalQuota: cpu }] }];
  const resourceGroups = [{ coveredResources: ["cpu"], flavors }];
  const spec = { namespaceSelector: {}, preemption: { withinClusterQueue: "LowerPriority" }, resourceGroups };
  await create("/clusterqueues", "ClusterQueue", "main", { spec });
  await create("/namespaces/bench/localqueues", "LocalQueue", "main", { spec: { clusterQueue: "main" } });
}

/** Plays the Job controller, for pods that take a second to stop. Returns the names of the Jobs that run. */
function runJobs(hub) {
  const [running, stopping] = [new Set(), new Set()];
  const report = (name, active) => hub.call("PATCH", `${JOBS}/${name}/status`, { status: { active } });
  const stop = async (name) => {
    stopping.add(name);
    await sleep(STOPPING_MS);
    running.delete(name);
    await report(name, 0);
    stopping.delete(name);
  };
  hub.watch(JOBS, ({ metadata: { name }, spec }) => {
    if (!spec.suspend && !running.has(name)) {
      running.add(name);
      void report(name, 1);
    }
    if (spec.suspend && running.has(name) && !stopping.has(name)) void stop(name);
  });
  return running;
}

/** One full ClusterQueue, in which each new Job has to preempt one that runs. */
async function preempt({ hub, size }) {
  await createQueue(hub, size);
  const running = runJobs(hub);
  const evicted = new Set();
  hub.watch(`${API}/namespaces/bench/workloads`, (one) => holds(one, "Evicted") && evicted.add(one.metadata.name));
  const submit = (priority) => each(range(size), (index) => hub.call("POST", JOBS, job(priority, index)));
  await submit("low");
  await until(() => running.size === size);

  const isDone = () => {
    if (running.size > size) throw new Error(`${running.size} Jobs ran at once.`);
    return range(size).every((index) => running.has(`high-${index}`));
  };
  return { size, ...(await hub.timed(() => submit("high"), isDone)), evicted: evicted.size };
}

export const preemption = { size: 50, jobs: { "quota-preempt": preempt } };
