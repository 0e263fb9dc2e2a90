import type { Facts } from "#contract/engine.ts";
import { objectKey } from "#kube/object.ts";
import type { Workload } from "../facts/workload.ts";
import { JOB_UID_LABEL } from "../names.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { adapterFor, adapters } from "./adapters.ts";

/** The uid of the job whose pods run on a Workload's quota, where Tender runs that job or nothing owns the Workload. */
export function jobUidOf({ metadata: { ownerReferences = [], labels } }: Workload): string | undefined {
  if (ownerReferences.length === 0) return labels?.[JOB_UID_LABEL] || undefined;
  return ownerReferences.find((owner) => owner.controller && adapterFor(owner))?.uid;
}

/** Gives each DesiredWorkload its job, since what a Workload is charged depends on the pods that the job still runs. */
export function linkJobs(facts: Facts, workloads: readonly DesiredWorkload[]): void {
  const idOf = (namespace: string | undefined, uid = "") => objectKey({ namespace, name: uid });
  const all = adapters.flatMap(({ watch }) => facts.all(watch));
  const jobs = new Map(all.map((job) => [idOf(job.metadata.namespace, job.metadata.uid), job]));
  for (const desired of workloads)
    desired.job = jobs.get(idOf(desired.workload.metadata.namespace, jobUidOf(desired.workload)));
}
