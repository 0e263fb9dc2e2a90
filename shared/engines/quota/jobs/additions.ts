import type { JsonObject } from "#util/json.ts";
import { DnsLabel } from "#kube/names.ts";
import type { Labels } from "#kube/selectors.ts";
import { sameToleration, type Toleration } from "#kube/taints.ts";
import { digestEntry, type Job, type JobPodSet } from "../facts/job.ts";
import type { PodSet, PodSetUpdate } from "../facts/workload.ts";
import type { Model } from "../model.ts";
import { CLUSTER_QUEUE_LABEL, JOB_UID_LABEL, LOCAL_QUEUE_LABEL, POD_SET_LABEL, WORKLOAD_ANNOTATION } from "../names.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import type { Adapter } from "./adapter.ts";
import { assignmentOf } from "./match.ts";

/** Something that a start adds to a pod template. */
type Addition = Omit<PodSetUpdate, "name">;
type Template = JobPodSet["template"];

const MAPS = ["labels", "annotations", "nodeSelector"] as const;

export function flavorsOf(podSet: PodSet, desired: DesiredWorkload): string[] {
  return [...new Set(Object.values(assignmentOf(desired, podSet)?.flavors ?? {}))];
}

/** What the pod set's flavors and the admission checks ask for. */
export function additionsTo(podSet: PodSet, desired: DesiredWorkload, model: Model): Addition[] {
  const flavors = flavorsOf(podSet, desired).flatMap((name) => model.flavors.readable(name)?.spec ?? []);
  const updates = desired.status.admissionChecks?.flatMap(({ podSetUpdates = [] }) => podSetUpdates) ?? [];
  return [
    ...flavors.map(({ nodeLabels, tolerations }) => ({ nodeSelector: nodeLabels, tolerations })),
    ...updates.filter(({ name }) => name === podSet.name),
  ];
}

/** Tells a pod where it was queued. These keys are the engine's own, so no other value of theirs is a conflict. */
export function marksOf({ name }: PodSet, { workload, status }: DesiredWorkload): Addition {
  const clusterQueue = status.admission?.clusterQueue ?? "";
  return {
    labels: {
      [POD_SET_LABEL]: name,
      [LOCAL_QUEUE_LABEL]: workload.spec.queueName,
      ...(DnsLabel.safeParse(clusterQueue).success && { [CLUSTER_QUEUE_LABEL]: clusterQueue }),
    },
    annotations: { [WORKLOAD_ANNOTATION]: workload.metadata.name },
  };
}

/** Lets a job's pods be found once it is gone, where its own controller does not label them, as with `manualSelector`. */
export function uidMark({ uidLabel }: Adapter, { metadata: { uid } }: Job, { metadata }: Template): Addition {
  return uidLabel && metadata.labels?.[uidLabel] === uid ? {} : { labels: { [JOB_UID_LABEL]: uid } };
}

/** Says which key would need two values, if any. */
export function findConflict({ metadata, spec }: Template, additions: readonly Addition[]): string | undefined {
  const own = { ...metadata, nodeSelector: spec.nodeSelector };
  for (const field of MAPS) {
    const taken = new Map(Object.entries(own[field] ?? {}));
    for (const entry of entriesOf(additions, field)) {
      const [key, value] = field === "annotations" ? digestEntry(entry) : entry;
      if ((taken.get(key) ?? value) !== value) return `The key ${entry[0]} in ${field} already has another value`;
      taken.set(key, value);
    }
  }
  return undefined;
}

export function templatePatch({ spec }: Template, additions: readonly Addition[]): JsonObject {
  const [labels, annotations, nodeSelector] = MAPS.map((field): Labels | undefined => {
    const entries = entriesOf(additions, field);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  });
  const tolerations = withTolerations(spec.tolerations ?? [], additions);
  return { metadata: { labels, annotations }, spec: { nodeSelector, tolerations } };
}

function entriesOf(additions: readonly Addition[], field: (typeof MAPS)[number]): [string, string][] {
  return additions.flatMap((addition) => Object.entries(addition[field] ?? {}));
}

/** The whole list, since a merge patch replaces it, or undefined if it gains nothing. */
function withTolerations(own: readonly Toleration[], additions: readonly Addition[]): Toleration[] | undefined {
  const all = [...own];
  for (const toleration of additions.flatMap(({ tolerations = [] }) => tolerations)) {
    if (!all.some((other) => sameToleration(other, toleration))) all.push(toleration);
  }
  return all.length > own.length ? all : undefined;
}
