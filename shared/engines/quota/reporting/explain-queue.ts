import { type Gauge, intent, type Row } from "#contract/reporting.ts";
import { objectKey } from "#kube/object.ts";
import { listOf } from "#util/words.ts";
import { PodWait } from "../jobs/pods.ts";
import { queuesBelow } from "../preemption/candidates.ts";
import type { Queue } from "../queues/queue.ts";
import { demandOf } from "../workloads/demand.ts";
import type { Story } from "./explain-workload.ts";
import type { Naming } from "./naming.ts";
import { needOf } from "./need.ts";
import { describeShortage } from "./shortage.ts";
import type { Case, Analysis } from "./analysis.ts";

const MAX_GAUGES = 6;

export function explainQueue(row: Row, analysis: Analysis, naming: Naming): Story {
  const { model, trees } = analysis;
  const local = row.kind === "LocalQueue" ? model.localQueues.facts.get(objectKey(row)) : undefined;
  const queue = row.kind === "Cohort" ? undefined : trees.queues.get(local?.spec.clusterQueue ?? row.name);
  const cohort = row.kind === "Cohort" ? trees.cohorts.nodes.get(row.name) : undefined;
  const names = new Set((cohort ? queuesBelow(cohort, () => true) : []).map(({ name }) => name));
  const members = analysis.all.filter(({ seen }) => {
    if (local) return seen.localQueueKey === objectKey(row);
    const name = analysis.queueNameOf(seen) ?? "";
    return name === queue?.name || names.has(name);
  });

  const lines = [
    ...(row.parent ? [`It ${local ? "feeds" : "belongs to"} ${naming.mention(row.parent)}.`] : []),
    ...(cohort ? [`It has ${listOf(cohort.children.map(({ name }) => name)) || "no members"}.`] : []),
    ...describeGauges(row.gauges ?? []),
    ...describeMembers(members, analysis, naming),
    ...(queue ? describeOrphanedPods(queue, analysis, naming) : []),
    ...(queue ? describeFront(members, queue, analysis, naming) : []),
  ];
  const stopped = [local, queue?.fact].flatMap((fact) => (fact && fact.spec.stopPolicy !== "None" ? fact : []));
  const remedies = [
    ...stopped.map(
      (fact) => `Set stopPolicy to None in ${fact === local ? "LocalQueue" : "ClusterQueue"} ${fact.metadata.name}.`,
    ),
    ...(queue?.flavors ?? [])
      .filter((name) => model.flavors.isMissing(name))
      .map((name) => `Create ResourceFlavor ${name}.`),
  ];
  return { lines, remedies };
}

/** The fullest first. */
function describeGauges(gauges: readonly Gauge[]): string[] {
  const fullness = ({ used, nominal }: Gauge) => used.value / (nominal.value || Number.MIN_VALUE);
  return gauges
    .toSorted((a, b) => Math.sign(fullness(b) - fullness(a)) || 0)
    .slice(0, MAX_GAUGES)
    .map(({ flavor, resource, nominal, used, borrowed, lent }) => {
      const loan =
        borrowed.value > 0
          ? `, and borrows ${borrowed.text} of that`
          : lent.value > 0
            ? `, and lends ${lent.text}`
            : "";
      return `It uses ${used.text} of its ${nominal.text} ${resource} in flavor ${flavor}${loan}.`;
    });
}

function describeMembers(members: readonly Case[], { view }: Analysis, naming: Naming): string[] {
  const holders = members.filter(({ seen }) => seen.heldAdmission).map(({ seen }) => seen);
  const gains = (type: string) =>
    members.filter(({ seen, decided }) => decided.is(type) && !seen.is(type)).map(({ seen }) => seen);
  const [admitted, evicted] = [gains("QuotaReserved"), gains("Evicted")];
  return [
    ...(holders.length > 0 ? [`Its quota is held by ${naming.many(holders)}.`] : []),
    ...(admitted.length > 0 ? [intent(view, `give quota to ${naming.many(admitted)}`)] : []),
    ...(evicted.length > 0 ? [intent(view, `evict ${naming.many(evicted)}`)] : []),
  ];
}

function describeOrphanedPods(queue: Queue, { orphanedPods, view }: Analysis, naming: Naming): string[] {
  return orphanedPods
    .filter(({ clusterQueue }) => clusterQueue === queue.name)
    .map(({ workload, job, taskKey }) =>
      naming.showsNamespace(job)
        ? `Workload ${workload} was removed or released by hand. ${new PodWait(view, taskKey).message}.`
        : "Some of its quota is held by Pods in another namespace, whose Workload was removed or released by hand.",
    );
}

/** What another namespace's Workload asks for is not told. */
function describeFront(members: readonly Case[], queue: Queue, analysis: Analysis, naming: Naming): string[] {
  const waiting = members.filter(({ decided }) => decided.wantsQuota);
  const inLine = waiting
    .filter(({ place }) => place)
    .sort((a, b) => (a.place?.position ?? 0) - (b.place?.position ?? 0));
  const outside = waiting.filter(({ place }) => !place).map(({ seen }) => seen);
  const desired = inLine[0]?.decided;
  const lines = desired ? [`Next in line is ${naming.one(desired)}.`] : [];
  if (desired && naming.shows(desired)) {
    const need = needOf(demandOf(desired.workload, analysis.model).podSets, queue, analysis.model);
    lines.push(...describeShortage({ analysis, desired, naming, queue, need }).slice(0, 1));
  }
  return outside.length > 0 ? [...lines, `Something else keeps ${naming.many(outside)} out of the line.`] : lines;
}
