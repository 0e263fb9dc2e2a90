import type { WebhookEntry } from "#engine";
import { groupOf, type Resource } from "#kube/object.ts";
import type { LabelSelector } from "#kube/selectors.ts";
import { adapters } from "../jobs/adapters.ts";
import { exemptNamespaces } from "../jobs/managed.ts";
import { ADMISSION_MANAGER, GROUP, PODS_READY_MANAGER, QUEUE_LABEL, RECLAIMABLE_PODS_MANAGER } from "../names.ts";
import type { Settings } from "../settings.ts";

/** Naming both versions has each object arrive as it was written, so no conversion webhook is needed. */
const KUEUE = { group: GROUP, versions: ["v1beta2", "v1beta1"] };

export function entries(settings: Settings): WebhookEntry[] {
  const kueue = { ...KUEUE, namespaceSelector: outsideExempt({}, settings) };
  return [
    { ...kueue, name: "finalizers", phase: "mutate", resources: ["clusterqueues", "resourceflavors"] },
    { ...kueue, name: "queues", phase: "validate", resources: ["clusterqueues", "cohorts", "resourceflavors"] },
    { ...kueue, name: "workloads", phase: "validate", resources: ["workloads"] },
    {
      ...kueue,
      name: "workload-statuses",
      phase: "validate",
      resources: ["workloads/status"],
      ownManagers: [ADMISSION_MANAGER, PODS_READY_MANAGER, RECLAIMABLE_PODS_MANAGER],
    },
    ...adapters.flatMap(({ watch }) => jobEntries(watch.resource, "mutate", settings)),
    ...adapters.flatMap(({ watch }) => jobEntries(watch.resource, "validate", settings)),
  ];
}

/** An object selector matches the old object or the new, so a job that gains or loses its label meets both entries. */
function jobEntries(
  { apiVersion, plural }: Resource,
  phase: WebhookEntry["phase"],
  settings: Settings,
): WebhookEntry[] {
  const jobs = {
    group: groupOf(apiVersion),
    versions: apiVersion.split("/").slice(-1),
    resources: [plural],
    phase,
    namespaceSelector: outsideExempt(settings.managedJobsNamespaceSelector, settings),
  };
  if (settings.manageJobsWithoutQueueName) return [{ ...jobs, name: plural }];
  const queueLabel = (operator: string) => ({ matchExpressions: [{ key: QUEUE_LABEL, operator }] });
  return [
    { ...jobs, name: plural, objectSelector: queueLabel("Exists") },
    { ...jobs, name: `unlabelled-${plural}`, objectSelector: queueLabel("DoesNotExist"), optional: true },
  ];
}

function outsideExempt({ matchLabels, matchExpressions = [] }: LabelSelector, settings: Settings): LabelSelector {
  const notExempt = { key: "kubernetes.io/metadata.name", operator: "NotIn", values: exemptNamespaces(settings) };
  return { matchLabels, matchExpressions: [notExempt, ...matchExpressions] };
}
