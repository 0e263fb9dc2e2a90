import { createHash } from "node:crypto";
import { parseBoolean } from "#util/boolean.ts";
import type { JsonObject } from "#util/json.ts";
import { filterKeys } from "#kube/selectors.ts";
import {
  ELASTIC_ANNOTATION,
  FINALIZER,
  GATED_BY_ANNOTATION,
  JOB_UID_LABEL,
  QUEUE_LABEL,
  TOPOLOGY_ANNOTATIONS,
} from "../names.ts";
import type { Adapter, Template, WholeJob } from "./adapter.ts";
import { executionLimitOf } from "./marks.ts";
import type { Pairing } from "./pairing.ts";
import type { Priority } from "./priority.ts";

const MAX_PREFIX = 247;

/** The name that Kueue would give the job's Workload, so that the two can never make one each. */
export function workloadNameOf({ adapter, owner }: Pairing): string {
  const { apiVersion, kind } = adapter.watch.resource;
  const [group] = apiVersion.split("/");
  const hash = createHash("sha1").update([kind, group, owner.name, owner.uid].join("\n")).digest("hex");
  return `${prefixOf({ kind, name: owner.name })}-${hash.slice(0, 5)}`;
}

/** Whether a job of this kind and name gives its Workload that name, with some uid. */
export function isWorkloadNameOf(job: { kind: string; name: string }, name: string): boolean {
  return /^(.+)-[0-9a-f]{5}$/.exec(name)?.[1] === prefixOf(job);
}

function prefixOf({ kind, name }: { kind: string; name: string }): string {
  return `${kind.toLowerCase()}-${name}`.slice(0, MAX_PREFIX);
}

export function newWorkload(pairing: Pairing, job: WholeJob, priority: Priority): JsonObject {
  const { labels, annotations } = job.metadata;
  const copied = [GATED_BY_ANNOTATION, ELASTIC_ANNOTATION].map((key) => [key, annotations?.[key]] as const);
  return {
    metadata: { ...ownedBy(pairing), annotations: Object.fromEntries(copied) },
    spec: {
      queueName: labels?.[QUEUE_LABEL] || undefined,
      podSets: podSetsOf(pairing.adapter, job),
      maximumExecutionTimeSeconds: executionLimitOf(job),
      ...priority,
    },
  };
}

/** The metadata that ties a Workload to its job, beside the owners and finalizers that it has. */
export function ownedBy({ adapter, owner }: Pairing, owners: readonly JsonObject[] = [], finalizers: string[] = []) {
  const { apiVersion, kind } = adapter.watch.resource;
  const { name, uid } = owner;
  const reference = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
  return {
    labels: { [JOB_UID_LABEL]: uid },
    ownerReferences: [...owners.filter((other) => other.uid !== uid), reference],
    finalizers: [...new Set([...finalizers, FINALIZER])],
  };
}

export function podSetsOf({ uncopiedLabels }: Adapter, job: WholeJob): JsonObject[] {
  return job.podSets.map(({ name, count, minCount, template }) => {
    const labels = filterKeys(template.metadata.labels, (key) => !uncopiedLabels.includes(key));
    const copy = { ...template, metadata: { ...template.metadata, labels } };
    return { name, count, minCount, template: copy, topologyRequest: topologyRequestOf(template) };
  });
}

/** Carried over so that the Workload waits, and is not admitted as if nothing had been asked. */
function topologyRequestOf({ metadata: { annotations = {} } }: Template): JsonObject | undefined {
  const request = {
    required: annotations[TOPOLOGY_ANNOTATIONS.required],
    preferred: annotations[TOPOLOGY_ANNOTATIONS.preferred],
    podSetSliceRequiredTopology: annotations[TOPOLOGY_ANNOTATIONS.podSetSliceRequiredTopology],
    unconstrained: parseBoolean(annotations[TOPOLOGY_ANNOTATIONS.unconstrained]) || undefined,
  };
  return Object.values(request).some(Boolean) ? request : undefined;
}
