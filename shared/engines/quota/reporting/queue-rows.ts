import type { Row, Standing } from "#contract/reporting.ts";
import { type Condition, type ConditionState, findCondition } from "#kube/conditions.ts";
import { objectKey } from "#kube/object.ts";
import { tidyTime } from "#util/time.ts";
import { counted, sentence } from "#util/words.ts";
import { cannotRead, type Model } from "../model.ts";
import { clusterQueueActivity, localQueueActivity } from "../queues/activity.ts";
import { type QuotaTrees, buildTrees, Queue } from "../queues/queue.ts";
import { StatsByQueue, type QueueStats } from "../queues/stats.ts";
import { chargeOf } from "../workloads/charge.ts";
import { gaugesIn } from "./gauges.ts";
import type { Analysis } from "./analysis.ts";

/** Cohorts, ClusterQueues and LocalQueues, with what the cluster shows as held, whatever Tender would add. */
export function queueRows({ model, all }: Analysis): Row[] {
  const workloads = all.map(({ seen }) => seen);
  const trees = buildTrees(model);
  for (const desired of workloads)
    trees.queues.get(desired.heldAdmission?.clusterQueue ?? "")?.charge(chargeOf(desired));
  const statsByQueue = StatsByQueue.count(workloads, model);
  const roots = [...trees.cohorts.nodes.values(), ...trees.queues.values()].filter(({ parent }) => !parent);
  const gauges = new Map(roots.flatMap((root) => [...gaugesIn(root)]));

  const cohorts = [...new Set([...model.cohorts.facts.keys(), ...trees.cohorts.nodes.keys()])].map((name): Row => {
    const node = trees.cohorts.nodes.get(name);
    const standing = cohortStanding(name, trees, model);
    return {
      kind: "Cohort",
      name,
      ...standing,
      parent: cohortOf(node?.parent?.name),
      gauges: node && gauges.get(node),
    };
  });
  const clusterQueues = [...trees.queues.values()].map((queue): Row => {
    const { name, fault, activity, fact, parent } = queue;
    const standing = standingOf(activity, fault, fact.status.conditions, statsByQueue.of(name));
    return { kind: "ClusterQueue", name, ...standing, parent: cohortOf(parent?.name), gauges: gauges.get(queue) };
  });
  return [...cohorts, ...clusterQueues, ...localQueueRows(model, trees, statsByQueue)];
}

function localQueueRows(model: Model, { queues }: QuotaTrees, statsByQueue: StatsByQueue): Row[] {
  return [...model.localQueues.facts.values()].map((local) => {
    const { namespace, name } = local.metadata;
    const { clusterQueue } = local.spec;
    const key = objectKey(local.metadata);
    const queue = queues.get(clusterQueue);
    const own = localQueueActivity(local, queue?.activity ?? clusterQueueActivity(undefined, model));
    const message = `ClusterQueue ${clusterQueue} ${queue ? "is inactive" : "does not exist"}`;
    const reason = queue?.activity.reason ?? own.reason;
    const activity = own.status || own.reason === "Stopped" ? own : { ...own, reason, message };
    const fault = model.localQueues.unreadable.has(key) ? cannotRead("LocalQueue", name) : queue?.fault;
    const standing = standingOf(activity, fault, local.status.conditions, statsByQueue.of(key));
    return { kind: "LocalQueue", namespace, name, ...standing, parent: { kind: "ClusterQueue", name: clusterQueue } };
  });
}

function standingOf(
  activity: ConditionState,
  fault: string | undefined,
  shown: Condition[],
  stats: QueueStats,
): Standing {
  if (fault) return { state: "Inactive", health: "failing", message: sentence(fault) };
  const condition = findCondition(shown, "Active");
  const since =
    (condition?.status === "True") === activity.status ? tidyTime(condition?.lastTransitionTime) : undefined;
  const counts = `${stats.admitted.count} admitted, ${stats.pending} pending.`;
  if (activity.status) return { state: "Active", health: "settled", message: counts, since };

  const message = `${sentence(activity.message)} ${counts}`;
  if (activity.reason === "Stopped") return { state: "Stopped", health: "waiting", message, since };
  if (activity.reason === "Terminating") return { state: "Terminating", health: "moving", message, since };
  return { state: "Inactive", health: "failing", message, since };
}

function cohortStanding(name: string, { cohorts }: QuotaTrees, model: Model): Standing {
  const fault = cohorts.fault(name);
  if (fault) return { state: "Inactive", health: "failing", message: sentence(fault) };
  const children = cohorts.nodes.get(name)?.children ?? [];
  const queues = children.filter((child) => child instanceof Queue).length;
  const inner = children.length > queues ? ` and ${counted(children.length - queues, "cohort")}` : "";
  const message = `It pools the quota of ${counted(queues, "ClusterQueue")}${inner}.`;
  return { state: model.cohorts.isMissing(name) ? "Implicit" : "Active", health: "settled", message };
}

function cohortOf(name: string | undefined): Row["parent"] {
  return name === undefined ? undefined : { kind: "Cohort", name };
}
