import { condition, flavor, job, namespace, queue, workload } from "#test/engines/quota/builders.ts";
import { converge } from "#test/engines/quota/jobs/converge.ts";
import { World } from "#test/engines/quota/world.ts";
import { range } from "../figures.ts";

const PENDING_PER_COPY = 50;
const RUNNING_PER_QUEUE = 4;
const SIZES = [1, 2, 4];

export const pendingWorkload = (name, index, where) =>
  workload(name, { ...where, cpu: SIZES[index % SIZES.length], priority: 0 });

/** One full queue as the engine leaves it. Each copy fills in the names that end in `-n`. */
async function settledQueue({ hasJobs, preemption }) {
  const where = { namespace: "team-n", queueName: "queue-n" };
  const [clusterQueue, localQueue] = queue("queue-n", { cpu: RUNNING_PER_QUEUE, cohortName: "cohort-n", preemption });
  const world = new World({}).add(flavor(), namespace("team-n"), clusterQueue);
  world.add({ ...localQueue, metadata: { namespace: "team-n", name: "queue-n" } });
  const running = range(RUNNING_PER_QUEUE).map((index) => `running-${index}-copy-n`);
  world.add(running.map((name) => workload(name, where))).settle();
  for (const name of running) world.setConditions(`Workload/team-n/${name}`, condition("PodsReady", true));
  for (const index of range(PENDING_PER_COPY)) {
    const name = `pending-${index}-copy-n`;
    const cpu = SIZES[index % SIZES.length];
    world.add(
      hasJobs ? job(name, { namespace: "team-n", queue: "queue-n", cpu }) : pendingWorkload(name, index, where),
    );
  }
  return converge(world);
}

/** The objects of a settled cluster, in which every queue is full. */
export async function quotaFleet(pending, shape) {
  const { pendingPerQueue = PENDING_PER_COPY, queuesPerCohort = 1, queuesPerNamespace = 1 } = shape;
  const world = await settledQueue(shape);
  const kinds = ["ResourceFlavor", "Namespace", "ClusterQueue", "LocalQueue", "Workload", "Job"];
  const text = JSON.stringify(kinds.flatMap((kind) => world.all(kind)));
  const objects = new Map();
  for (const copy of range(pending / PENDING_PER_COPY)) {
    const queue = Math.floor((copy * PENDING_PER_COPY) / pendingPerQueue);
    const numbers = { copy, queue, cohort: queue / queuesPerCohort, team: queue / queuesPerNamespace };
    const uids = new Map();
    const filled = text
      .replace(/"uid-[^"]+"/g, (old) => uids.get(old) ?? uids.set(old, `"${crypto.randomUUID()}"`).get(old))
      .replace(/(copy|queue|cohort|team)-n\b/g, (_, word) => `${word}-${Math.floor(numbers[word])}`);
    for (const object of JSON.parse(filled)) {
      const { namespace, name } = object.metadata;
      // A queue runs only what its first copy does.
      const id = name.startsWith("running")
        ? `${name.split("-copy")[0]} ${queue}`
        : `${object.kind} ${namespace} ${name}`;
      if (!objects.has(id)) objects.set(id, object);
    }
  }
  return [...objects.values()].map((object, index) => ({
    ...object,
    metadata: { ...object.metadata, resourceVersion: String(index + 1) },
  }));
}
