import { type Labels, matchesSelector } from "#kube/selectors.ts";
import { QUEUE_LABEL } from "../names.ts";
import type { Settings } from "../settings.ts";

interface JobMetadata {
  labels?: { [QUEUE_LABEL]?: string };
}

interface NamespaceMetadata {
  name: string;
  labels?: Labels;
}

/** Whether Tender queues the job. The webhook and the decision must agree on this. */
export function isManagedJob(job: JobMetadata, namespace: NamespaceMetadata, settings: Settings): boolean {
  return asksToBeQueued(job, settings) && isManagedNamespace(namespace, settings);
}

/**
 * The half of `isManagedJob` that depends on the job alone. Its owner plays no part: anyone can name an owner, and no
 * kind that Tender queues makes jobs of its own.
 */
export function asksToBeQueued(job: JobMetadata, settings: Settings): boolean {
  return Boolean(job.labels?.[QUEUE_LABEL]) || settings.manageJobsWithoutQueueName;
}

function isManagedNamespace({ name, labels }: NamespaceMetadata, settings: Settings): boolean {
  return !exemptNamespaces(settings).includes(name) && matchesSelector(settings.managedJobsNamespaceSelector, labels);
}

/** Left alone whatever the selector says, so that Tender never holds up the cluster's own Jobs or its own. */
export function exemptNamespaces({ namespace }: Settings): string[] {
  return ["kube-system", namespace];
}
