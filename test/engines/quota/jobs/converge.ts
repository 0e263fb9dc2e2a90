import { describeObject } from "#kube/object.ts";
import { queue } from "../builders.ts";
import { unsettled } from "../world.ts";

const MAX_PASSES = 30;

export const K = "kueue.x-k8s.io/";

/** A world with a queue of 4 CPUs, unless the objects replace it, in which everything has been done that can be. */
export function converged(objects, settings = {}) {
  return converge(unsettled([queue("main", { cpu: 4 }), objects], settings));
}

/** Like `World.settle`, with the tasks too. */
export async function converge(world) {
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const { writes, tasks } = world.decide();
    if (writes.length + tasks.length === 0) return world;
    await runTasks(world.carryOut(writes), tasks);
  }
  throw new Error(`Still busy: ${JSON.stringify(world.decide())}`);
}

/** Against this world, whichever one they were decided in. */
export async function runTasks(world, tasks) {
  const write = async (one) => ({
    ok: true,
    value: world.carryOut([one]).get(describeObject(one.resource, one.target)),
  });
  await world.runTasks(tasks, { write, ...world.io });
}

export function workloadsOf(world, job = "j") {
  return world.all("Workload").filter(({ metadata }) => metadata.ownerReferences?.some(({ name }) => name === job));
}

export function workloadOf(world, job = "j") {
  return workloadsOf(world, job)[0];
}

/** Such as `True Started`, for the Workload of a Job. */
export function stateOf(world, type, job = "j") {
  const found = world.condition(workloadOf(world, job).metadata.name, type);
  return found && `${found.status} ${found.reason}`;
}

export function isRunning(world, job = "j") {
  return !world.get(`Job/${job}`).spec.suspend;
}
