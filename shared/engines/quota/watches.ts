import type { Watch } from "#engine";
import type { Resource } from "#kube/object.ts";
import { LimitRange, Namespace, RuntimeClass } from "./facts/built-in.ts";
import { AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor } from "./facts/queues.ts";
import { Workload, WorkloadPriorityClass } from "./facts/workload.ts";
import { GROUP } from "./names.ts";

const KUEUE = `${GROUP}/v1beta2`;

function quotable(apiVersion: string, kind: string, plural: string): Resource {
  return { apiVersion, kind, plural, quotable: true };
}

/** Everything that the engine reads. */
export const watches = {
  // Not quotable: pod templates hold environment values.
  workloads: { resource: { apiVersion: KUEUE, kind: "Workload", plural: "workloads" }, schema: Workload },
  clusterQueues: { resource: quotable(KUEUE, "ClusterQueue", "clusterqueues"), schema: ClusterQueue },
  localQueues: { resource: quotable(KUEUE, "LocalQueue", "localqueues"), schema: LocalQueue },
  flavors: { resource: quotable(KUEUE, "ResourceFlavor", "resourceflavors"), schema: ResourceFlavor },
  cohorts: { resource: quotable(KUEUE, "Cohort", "cohorts"), schema: Cohort, optional: true },
  checks: { resource: quotable(KUEUE, "AdmissionCheck", "admissionchecks"), schema: AdmissionCheck, optional: true },
  workloadPriorityClasses: {
    resource: quotable(KUEUE, "WorkloadPriorityClass", "workloadpriorityclasses"),
    schema: WorkloadPriorityClass,
    optional: true,
  },
  namespaces: { resource: quotable("v1", "Namespace", "namespaces"), schema: Namespace, metadataOnly: true },
  limitRanges: { resource: quotable("v1", "LimitRange", "limitranges"), schema: LimitRange },
  runtimeClasses: {
    resource: quotable("node.k8s.io/v1", "RuntimeClass", "runtimeclasses"),
    schema: RuntimeClass,
    optional: true,
  },
} satisfies Record<string, Watch>;
