import { sameToleration, type Toleration } from "#kube/taints.ts";
import type { Job, JobPodSet } from "../facts/job.ts";
import type { PodSet } from "../facts/workload.ts";
import type { Model } from "../model.ts";
import type { Draft } from "../workloads/draft.ts";
import { executionLimitOf } from "./marks.ts";

/** Whether the Workload asks for what the job would run, allowing for what a start adds. */
export function matches(draft: Draft, job: Job, { dialect }: Model): boolean {
  const { podSets, maximumExecutionTimeSeconds: limit } = draft.workload.spec;
  // A job that names no queue has nothing to compare, and no right to quota.
  if (!job.podSets) return !draft.is("QuotaReserved");
  const mayBePruned = limit === undefined && dialect.mayPrune;
  if (limit !== executionLimitOf(job) && !mayBePruned) return false;
  return (
    podSets.length === job.podSets.length &&
    job.podSets.every((wanted, index) => matchesPodSet(draft, podSets[index], wanted))
  );
}

export function assignmentOf({ status }: Draft, { name }: PodSet) {
  return status.admission?.podSetAssignments.find((assignment) => assignment.name === name);
}

function matchesPodSet(draft: Draft, podSet: PodSet | undefined, { count, minCount, template }: JobPodSet): boolean {
  if (!podSet) return false;
  const isShrunk = minCount !== undefined && count === assignmentOf(draft, podSet)?.count;
  if ((count !== podSet.count && !isShrunk) || minCount !== podSet.minCount) return false;
  // A template that cannot be read is not known to differ, and a fresh copy would be no more readable.
  if (!podSet.template) return true;
  const { containersDigest, tolerations } = podSet.template.spec;
  return (
    containersDigest === template.spec.containersDigest &&
    (draft.is("Admitted") || sameTolerations(tolerations, template.spec.tolerations))
  );
}

function sameTolerations(a: readonly Toleration[] = [], b: readonly Toleration[] = []): boolean {
  return a.length === b.length && a.every((toleration, index) => sameToleration(toleration, b[index] ?? {}));
}
