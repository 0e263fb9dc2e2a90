import { sameContent } from "#kube/content.ts";
import { sameToleration, type Toleration } from "#kube/taints.ts";
import type { PodSpec } from "../facts/built-in.ts";
import { digestEntry, type Job, type JobPodSet } from "../facts/job.ts";
import type { PodSet } from "../facts/workload.ts";
import type { Model } from "../model.ts";
import { TOPOLOGY_ANNOTATIONS } from "../names.ts";
import { meaningOf } from "../webhooks/values.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { executionLimitOf, isStopped } from "./marks.ts";

type Template = NonNullable<PodSet["template"]>;
type JobTemplate = JobPodSet["template"];

/** Whether the Workload asks for what the job would run, allowing for what a start adds. */
export function matches(desired: DesiredWorkload, job: Job, { api }: Model): boolean {
  const { podSets, maximumExecutionTimeSeconds: limit } = desired.workload.spec;
  // A job that names no queue has nothing to compare, and no right to quota.
  if (!job.podSets) return !desired.is("QuotaReserved");
  const mayBePruned = limit === undefined && api.mayPrune;
  if (limit !== executionLimitOf(job) && !mayBePruned) return false;
  if (podSets.length !== job.podSets.length) return false;
  return job.podSets.every((wanted, index) => {
    const podSet = podSets[index];
    if (!podSet || !sameSize(desired, podSet, wanted)) return false;
    // A template that cannot be read is not known to differ, and a fresh copy would be no more readable.
    if (!podSet.template) return true;
    // A start adds to the placement, which then cannot be edited until the job has stopped again.
    const isPlacedAlike = !isStopped(job) || samePlacement(podSet.template, wanted.template);
    return isPlacedAlike && sameRequests(podSet.template, wanted.template, api.mayPrune);
  });
}

export function assignmentOf({ status }: DesiredWorkload, { name }: PodSet) {
  return status.admission?.podSetAssignments.find((assignment) => assignment.name === name);
}

function sameSize(desired: DesiredWorkload, podSet: PodSet, { count, minCount }: JobPodSet): boolean {
  const isShrunk = minCount !== undefined && count === assignmentOf(desired, podSet)?.count;
  return (count === podSet.count || isShrunk) && minCount === podSet.minCount;
}

/** All that decides the charge. An old CRD drops the fields that pods have gained since. */
function sameRequests({ spec }: Template, { spec: wanted }: JobTemplate, mayPrune: boolean): boolean {
  const newer = (["resources", "resourceClaims"] as const).filter((field) => !mayPrune || spec[field]);
  return (
    spec.containersDigest === wanted.containersDigest &&
    sameFields(["runtimeClassName", "overhead", ...newer], spec, wanted)
  );
}

/** All that decides the flavor, besides the RuntimeClass. */
function samePlacement({ metadata, spec }: Template, wanted: JobTemplate): boolean {
  const sameAnnotation = (name: string) => {
    const value = metadata?.annotations?.[name];
    const [key, digest] = digestEntry([name, value ?? ""]);
    return wanted.metadata.annotations?.[key] === (value === undefined ? undefined : digest);
  };
  const hasAnnotations = metadata?.annotations ?? wanted.metadata.annotations;
  return (
    sameFields(["nodeSelector", "affinity"], spec, wanted.spec) &&
    sameTolerations(spec.tolerations, wanted.spec.tolerations) &&
    (!hasAnnotations || Object.values(TOPOLOGY_ANNOTATIONS).every(sameAnnotation))
  );
}

function sameFields(fields: readonly (keyof PodSpec)[], a: PodSpec, b: PodSpec): boolean {
  return fields.every((field) => sameContent(meaningOf(a[field], field), meaningOf(b[field], field)));
}

function sameTolerations(a: readonly Toleration[] = [], b: readonly Toleration[] = []): boolean {
  return a.length === b.length && a.every((toleration, index) => sameToleration(toleration, b[index] ?? {}));
}
