import type { OwnerReference } from "#kube/object.ts";
import type { Workload } from "../facts/workload.ts";
import { JOB_UID_LABEL } from "../names.ts";
import { batchJobs } from "./batch.ts";
import type { Integration } from "./integration.ts";

/** The one place where a kind of job is registered. */
export const integrations: readonly Integration[] = [batchJobs];

export function integrationFor({ apiVersion, kind }: OwnerReference): Integration | undefined {
  return integrations.find(({ watch: { resource } }) => resource.apiVersion === apiVersion && resource.kind === kind);
}

/** Subjects and reviews carry no group, so no two integrations may share a kind. */
export function integrationOfKind(kind: string): Integration | undefined {
  return integrations.find(({ watch }) => watch.resource.kind === kind);
}

/** The uid of the job whose pods run on a Workload's quota, where Tender runs that job or nothing owns the Workload. */
export function jobUidOf({ metadata: { ownerReferences = [], labels } }: Workload): string | undefined {
  if (ownerReferences.length === 0) return labels?.[JOB_UID_LABEL] || undefined;
  return ownerReferences.find((owner) => owner.controller && integrationFor(owner))?.uid;
}
