import type { Facts, Watch } from "#contract/engine.ts";
import { compareText } from "#util/json.ts";
import { objectKey } from "#kube/object.ts";
import { isTrue } from "#kube/conditions.ts";
import type { LocalQueue } from "../facts/queues.ts";
import type { Workload } from "../facts/workload.ts";
import type { Catalog } from "../model.ts";
import type { Draft } from "./draft.ts";

/** By name, each ClusterQueue whose usage is not known, with the first Workload whose admission cannot be read. */
export function heldQueuesOf(facts: Facts, watch: Watch<Workload>, localQueues: Catalog<LocalQueue>) {
  const held = new Map<string, { key: string; uid: string }>();
  if (facts.unreadable(watch).size === 0) return held;
  const unknown = facts
    .all(watch)
    .filter(({ hasUnreadableAdmission, status }) => hasUnreadableAdmission && !isTrue(status.conditions, "Finished"))
    .sort((a, b) => compareText(objectKey(a.metadata), objectKey(b.metadata)));
  for (const { metadata, spec, status } of unknown) {
    const local = localQueues.facts.get(objectKey({ namespace: metadata.namespace, name: spec.queueName }));
    const name = status.admission?.clusterQueue || local?.spec.clusterQueue;
    if (name && !held.has(name)) held.set(name, { key: objectKey(metadata), uid: metadata.uid });
  }
  return held;
}

/** An unreadable Workload is left alone until it is deleted. Its job is then stopped, and its finalizer removed. */
export function isUnreadableAndDeleted({ lock, workload }: Draft): boolean {
  return lock === "unreadable" && workload.metadata.deletionTimestamp !== undefined;
}

/** Whether no step may be taken on its word. */
export function isUnsettled(draft: Draft): boolean {
  return draft.lock !== undefined && !isUnreadableAndDeleted(draft);
}
