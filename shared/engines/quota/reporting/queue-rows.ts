import type { Row, Standing } from "#contract/reporting.ts";
import { type Condition, type ConditionState, findCondition } from "#kube/conditions.ts";
import { objectKey } from "#kube/object.ts";
import { tidyTime } from "#util/time.ts";
import { counted, sentence } from "#util/words.ts";
import { cannotRead, type Model } from "../model.ts";
import { clusterQueueActivity, localQueueActivity } from "../queues/activity.ts";
import { type Forest, plantForest, Queue } from "../queues/queue.ts";
import { Tallies, type Tally } from "../queues/tally.ts";
import { chargeOf } from "../workloads/charge.ts";
import { gaugesIn } from "./gauges.ts";
import type { Analysis } from "./analysis.ts";

/** Cohorts, ClusterQueues and LocalQueues, with what the cluster shows as held, whatever Tender would add. */
export function queueRows({ model, all }: Analysis): Row[] {
  const drafts = all.map(({ seen }) => seen);
  const forest = plantForest(model);
  for (const draft of drafts) forest.queues.get(draft.heldAdmission?.clusterQueue ?? "")?.charge(chargeOf(draft));
  const tallies = Tallies.count(drafts, model);
  const roots = [...forest.cohorts.nodes.values(), ...forest.queues.values()].filter(({ parent }) => !parent);
  const gauges = new Map(roots.flatMap((root) => [...gaugesIn(root)]));

  const cohorts = [...new Set([...model.cohorts.facts.keys(), ...forest.cohorts.nodes.keys()])].map((name): Row => {
    const node = forest.cohorts.nodes.get(name);
    const standing = cohortStanding(name, forest, model);
    return {
      kind: "Cohort",
      name,
      ...standing,
      parent: cohortOf(node?.parent?.name),
      gauges: node && gauges.get(node),
    };
  });
  const clusterQueues = [...forest.queues.values()].map((queue): Row => {
    const { name, fault, activity, fact, parent } = queue;
    const standing = standingOf(activity, fault, fact.status.conditions, tallies.of(name));
    return { kind: "ClusterQueue", name, ...standing, parent: cohortOf(parent?.name), gauges: gauges.get(queue) };
  });
  return [...cohorts, ...clusterQueues, ...localQueueRows(model, forest, tallies)];
}

function localQueueRows(model: Model, { queues }: Forest, tallies: Tallies): Row[] {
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
    const standing = standingOf(activity, fault, local.status.conditions, tallies.of(key));
    return { kind: "LocalQueue", namespace, name, ...standing, parent: { kind: "ClusterQueue", name: clusterQueue } };
  });
}

function standingOf(activity: ConditionState, fault: string | undefined, shown: Condition[], tally: Tally): Standing {
  if (fault) return { state: "Inactive", health: "failing", message: sentence(fault) };
  const condition = findCondition(shown, "Active");
  const since =
    (condition?.status === "True") === activity.status ? tidyTime(condition?.lastTransitionTime) : undefined;
  const counts = `${tally.admitted.count} admitted, ${tally.pending} pending.`;
  if (activity.status) return { state: "Active", health: "settled", message: counts, since };

  const message = `${sentence(activity.message)} ${counts}`;
  if (activity.reason === "Stopped") return { state: "Stopped", health: "waiting", message, since };
  if (activity.reason === "Terminating") return { state: "Terminating", health: "moving", message, since };
  return { state: "Inactive", health: "failing", message, since };
}

function cohortStanding(name: string, { cohorts }: Forest, model: Model): Standing {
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
