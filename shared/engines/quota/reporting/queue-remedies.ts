import { addTo, flavorOf, flavorResource, formatAmount, parseAmount, resourceOf, type Usage } from "../amounts.ts";
import type { ClusterQueue, Cohort } from "../facts/queues.ts";
import { queuesBelow } from "../preemption/candidates.ts";
import { Queue } from "../queues/queue.ts";
import type { Entry } from "../scheduling/entry.ts";
import { balance, localAvailable } from "../tree/account.ts";
import type { QuotaNode } from "../tree/node.ts";
import { totalRequests } from "../workloads/demand.ts";
import {
  firstVerified,
  holdersOf,
  type LineInquiry,
  lackingKeys,
  leastVerified,
  type Proposal,
} from "./explain-context.ts";
import { allOf } from "./naming.ts";

// What whoever runs the queues can do.

const MAX_LIMITS = 3;

type Field = "nominalQuota" | "borrowingLimit" | "lendingLimit";

export function raiseQuota(context: LineInquiry): string | undefined {
  const { analysis, queue, ahead } = context;
  const elsewhere = analysis.lines
    .filter((line) => line.queue !== queue && line.queue.root === queue.root)
    .flatMap(({ entries }) => entries.filter(({ desired }) => !desired.heldAdmission));
  const rivals = [...ahead, ...elsewhere];
  const propose = (count: number) => raise(context, queue, "nominalQuota", shortfall(context, rivals.slice(0, count)));
  return leastVerified(context, [0, ahead.length, rivals.length], propose);
}

/** Lets it have quota that lies idle in its cohort. */
export function raiseLimit(context: LineInquiry): string | undefined {
  const { queue } = context;
  const short = shortfall(context, []);
  const keys = [...short.keys()];
  const lenders = queuesBelow(queue.root, () => true).filter(
    (other) => other !== queue && [...short].every(([key, amount]) => localAvailable(other.account(key)) >= amount),
  );
  const borrowers = queue.path.filter(
    (node) => node.parent && keys.every((key) => node.account(key).borrowingLimit !== undefined),
  );
  const proposals = [
    ...borrowers.slice(0, MAX_LIMITS).map((node) => raise(context, node, "borrowingLimit", short)),
    ...lenders.slice(0, MAX_LIMITS).map((node) => raise(context, node, "lendingLimit", short)),
  ];
  return firstVerified(context, proposals);
}

export function changePolicy(context: LineInquiry): string | undefined {
  const { queue, desired, need, ahead } = context;
  const { preemption, queueingStrategy } = queue.spec;
  const keys = lackingKeys(need);
  const holders = holdersOf(queue, keys);
  const setting = (path: string, value: string, spec: Partial<ClusterQueue["spec"]>): Proposal => {
    const changed: ClusterQueue = { ...queue.fact, spec: { ...queue.spec, ...spec } };
    return { edits: [[queue.fact, changed]], words: () => `Set ${path} to ${value} in ClusterQueue ${queue.name}` };
  };
  const proposals: Proposal[] = [];
  if (queueingStrategy === "StrictFIFO" && ahead.length > 0) {
    proposals.push(setting("queueingStrategy", "BestEffortFIFO", { queueingStrategy: "BestEffortFIFO" }));
  }
  if (
    preemption.reclaimWithinCohort !== "Any" &&
    holders.some((one) => one.queue !== queue && one.queue.borrowsIn(keys))
  ) {
    proposals.push(
      setting("preemption.reclaimWithinCohort", "Any", { preemption: { ...preemption, reclaimWithinCohort: "Any" } }),
    );
  }
  if (
    preemption.withinClusterQueue === "Never" &&
    holders.some((one) => one.queue === queue && one.desired.priority < desired.priority)
  ) {
    const changed = { ...preemption, withinClusterQueue: "LowerPriority" } as const;
    proposals.push(setting("preemption.withinClusterQueue", "LowerPriority", { preemption: changed }));
  }
  return firstVerified(context, proposals);
}

/** What the queue lacks for the Workload, if these rivals are served first. */
function shortfall({ queue, need }: LineInquiry, rivals: readonly Entry[]): Usage {
  const taken = new Map<string, bigint>();
  for (const podSet of rivals.flatMap(({ demand }) => demand.podSets)) {
    for (const [resource, amount] of totalRequests(podSet)) addTo(taken, resource, amount);
  }
  const short = [...need.usage].map(
    ([key, amount]) => [key, amount + (taken.get(resourceOf(key)) ?? 0n) - balance(queue.account(key))] as const,
  );
  return new Map(short.filter(([, amount]) => amount > 0n));
}

function raise({ analysis }: LineInquiry, node: QuotaNode, field: Field, extra: Usage): Proposal | undefined {
  const [kind, fact] =
    node instanceof Queue ? ["ClusterQueue", node.fact] : ["Cohort", analysis.model.cohorts.readable(node.name)];
  if (!fact || extra.size === 0) return undefined;
  const steps: string[] = [];
  const raised = (key: string, old: string | undefined) => {
    const [resource, amount] = [resourceOf(key), extra.get(key)];
    if (old === undefined || amount === undefined) return {};
    const value = formatAmount(resource, parseAmount(resource, old) + amount);
    steps.push(`${resource} in flavor ${flavorOf(key)} from ${old} to ${value}`);
    return { [field]: value };
  };
  const resourceGroups = fact.spec.resourceGroups.map((group) => ({
    ...group,
    flavors: group.flavors.map(({ name, resources }) => ({
      name,
      resources: resources.map((quota) => ({ ...quota, ...raised(flavorResource(name, quota.name), quota[field]) })),
    })),
  }));
  const changed: Cohort = { ...fact, spec: { ...fact.spec, resourceGroups } };
  return { edits: [[fact, changed]], words: () => `Raise the ${field} of ${kind} ${node.name}: ${allOf(steps)}` };
}
