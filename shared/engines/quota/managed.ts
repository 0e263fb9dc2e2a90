import type { OwnerReference } from "#kube/object.ts";
import { type Labels, matchesSelector } from "#kube/selectors.ts";
import { QUEUE_LABEL } from "./names.ts";
import type { Settings } from "./settings.ts";

/** What one of these controls is queued through its owner, and not a second time. */
const MANAGED_KINDS = new Set(["batch/v1 Job"]);

interface JobMetadata {
  labels?: { [QUEUE_LABEL]?: string };
  ownerReferences?: readonly OwnerReference[];
}

interface NamespaceMetadata {
  name: string;
  labels?: Labels;
}

/** Whether Tender queues the Job. The webhook and the Job integration must agree on this. */
export function isManagedJob(job: JobMetadata, namespace: NamespaceMetadata, settings: Settings): boolean {
  return asksToBeQueued(job, settings) && isManagedNamespace(namespace, settings);
}

/** The half of `isManagedJob` that depends on the Job alone. */
export function asksToBeQueued(job: JobMetadata, settings: Settings): boolean {
  return !hasManagedOwner(job) && (Boolean(job.labels?.[QUEUE_LABEL]) || settings.manageJobsWithoutQueueName);
}

export function hasManagedOwner({ ownerReferences = [] }: JobMetadata): boolean {
  const owner = ownerReferences.find(({ controller }) => controller);
  return owner !== undefined && MANAGED_KINDS.has(`${owner.apiVersion} ${owner.kind}`);
}

function isManagedNamespace({ name, labels }: NamespaceMetadata, settings: Settings): boolean {
  return !exemptNamespaces(settings).includes(name) && matchesSelector(settings.managedJobsNamespaceSelector, labels);
}

/** Left alone whatever the selector says, so that Tender never holds up the cluster's own Jobs or its own. */
export function exemptNamespaces({ namespace }: Settings): string[] {
  return ["kube-system", namespace];
}
