import type { Fact, Note, Update } from "#engine";
import { type ConditionState, setCondition } from "#kube/conditions.ts";
import { sameContent } from "#kube/content.ts";
import { compareText, type JsonObject } from "#kube/json.ts";
import { describeObject, objectKey, type Resource } from "#kube/object.ts";
import { Cache } from "#toolkit/cache.ts";
import { flavorResource, formatAmount, max, type Usage } from "../amounts.ts";
import type { ClusterQueue, Cohort, FlavorTotals, LocalQueue } from "../facts/queues.ts";
import type { Model } from "../model.ts";
import { MANAGER } from "../names.ts";
import type { QuotaNode } from "../tree/node.ts";
import { weightedShareOf } from "../tree/share.ts";
import type { Draft } from "../workloads/draft.ts";
import { clusterQueueActivity, localQueueActivity } from "./activity.ts";
import type { Changes } from "./finalizers.ts";
import type { Forest, Queue } from "./queue.ts";
import { Tallies, Tally } from "./tally.ts";

/** The most that the CRDs take in a status list. */
const MAX_LISTED = 64;

interface Report {
  resource: Resource;
  fact: Fact & { status: JsonObject };
  /** An undefined field is to be removed. */
  status: JsonObject;
  trouble?: Pick<Note, "reason" | "message">;
}

/** Brings the status of every ClusterQueue, LocalQueue and Cohort up to date. */
export function reportQueues(model: Model, forest: Forest, drafts: readonly Draft[]): Changes {
  const tallies = new Tallies(drafts, model);
  const queues = [...forest.queues.values()].filter(({ name }) => model.clusterQueues.readable(name));
  const locals = model.localQueues
    .allReadable()
    .filter(({ spec }) => !model.clusterQueues.unreadable.has(spec.clusterQueue));
  const reports = [
    ...queues.map((queue) => reportClusterQueue(queue, tallies.of(queue.name), model)),
    ...locals.map((local) => reportLocalQueue(local, tallies.of(objectKey(local.metadata)), forest, model)),
    ...model.cohorts.allReadable().map((cohort) => reportCohort(cohort, forest, model)),
  ];
  return { writes: reports.flatMap(statusWrite), notes: reports.flatMap(troubleNote) };
}

function reportClusterQueue(queue: Queue, tally: Tally, model: Model): Report {
  const { fact, activity, fault } = queue;
  const borrowed = (key: string, total: bigint) =>
    queue.spec.cohortName ? max(0n, total - queue.account(key).nominal) : 0n;
  const status = {
    ...figures(tally, (usage) => flavorTotals(fact, usage, borrowed)),
    conditions: withActivity(fact, activity, model),
    fairSharing: fairSharing(queue, model),
  };
  const trouble = fault ? { reason: "Misconfigured", message: fault } : activity.status ? undefined : activity;
  return { resource: model.clusterQueues.resource, fact, status, trouble };
}

function reportLocalQueue(fact: LocalQueue, tally: Tally, { queues }: Forest, model: Model): Report {
  const queue = queues.get(fact.spec.clusterQueue);
  const activity = localQueueActivity(fact, queue?.activity ?? clusterQueueActivity(undefined, model));
  const status = {
    ...(queue
      ? figures(tally, (usage) => flavorTotals(queue.fact, usage))
      : { ...figures(new Tally(), () => undefined), pendingWorkloads: tally.pending }),
    conditions: withActivity(fact, activity, model),
  };
  return { resource: model.localQueues.resource, fact, status, trouble: activity.status ? undefined : activity };
}

function reportCohort(fact: Cohort, { cohorts }: Forest, model: Model): Report {
  const status = { fairSharing: fairSharing(cohorts.node(fact.metadata.name), model) };
  return { resource: model.cohorts.resource, fact, status };
}

function figures({ pending, reserving, admitted }: Tally, list: (usage: Usage) => FlavorTotals[] | undefined) {
  return {
    pendingWorkloads: pending,
    reservingWorkloads: reserving.count,
    admittedWorkloads: admitted.count,
    flavorsReservation: list(reserving.usage),
    flavorsUsage: list(admitted.usage),
  };
}

function flavorTotals(
  queue: ClusterQueue,
  usage: Usage,
  borrowed?: (key: string, total: bigint) => bigint,
): FlavorTotals[] | undefined {
  const flavors = layoutOf(queue).map(([flavor, resources]) => ({
    name: flavor,
    resources: resources.map((name) => {
      const key = flavorResource(flavor, name);
      const total = usage.get(key) ?? 0n;
      return { name, total: formatAmount(name, total), borrowed: borrowed && formatAmount(name, borrowed(key, total)) };
    }),
  }));
  return flavors.length > 0 ? flavors : undefined;
}

const layouts = new Cache<[flavor: string, resources: string[]][]>();

/** Each flavor once, in spec order, with its resources by name. */
function layoutOf(queue: ClusterQueue) {
  return layouts.get(queue, [], () => {
    const flavors = new Map<string, string[]>();
    for (const { name, resources } of queue.spec.resourceGroups.flatMap((group) => group.flavors)) {
      const names = new Set([...(flavors.get(name) ?? []), ...resources.map((resource) => resource.name)]);
      flavors.set(name, [...names].sort(compareText).slice(0, MAX_LISTED));
    }
    return [...flavors].slice(0, MAX_LISTED);
  });
}

function withActivity({ metadata, status }: ClusterQueue | LocalQueue, activity: ConditionState, { now }: Model) {
  return setCondition(status.conditions, activity, { now, generation: metadata.generation });
}

function fairSharing(node: QuotaNode | undefined, { settings, dialect }: Model) {
  return settings.fairSharing && node && !dialect.mayPrune ? { weightedShare: weightedShareOf(node) } : undefined;
}

function statusWrite({ resource, fact, status }: Report): Update[] {
  const changed = Object.entries(status).filter(([field, value]) => !sameContent(value, fact.status[field]));
  if (changed.length === 0) return [];
  const body = { status: Object.fromEntries(changed.map(([field, value]) => [field, value ?? null])) };
  const reason = `Report ${changed.map(([field]) => field).join(", ")}`;
  const mayLag = !("conditions" in body.status);
  return [
    { verb: "merge", resource, target: fact.metadata, subresource: "status", manager: MANAGER, body, reason, mayLag },
  ];
}

function troubleNote({ resource, fact, trouble }: Report): Note[] {
  if (!trouble) return [];
  return [{ subject: describeObject(resource, fact.metadata), reason: trouble.reason, message: trouble.message }];
}
