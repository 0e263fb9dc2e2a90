import { compareText } from "#util/json.ts";
import { type Metadata, type OwnerReference, objectKey } from "#kube/object.ts";
import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import type { Adapter } from "./adapter.ts";
import { adapterFor } from "./adapters.ts";
import { isManagedJob } from "./managed.ts";
import { prebuiltNameOf } from "./marks.ts";

/** One job and its Workloads, as far as either is known. */
export interface Pairing {
  adapter: Adapter;
  owner: Pick<Metadata, "namespace" | "name" | "uid">;
  job?: Job;
  /** The Workloads that it controls. */
  workloads: DesiredWorkload[];
  /** The Workload that it names as prebuilt, whoever controls that. */
  prebuilt?: DesiredWorkload;
}

export function controllerOf({ workload }: DesiredWorkload): OwnerReference | undefined {
  return workload.metadata.ownerReferences?.find(({ controller }) => controller);
}

export function isManaged(job: Job, { namespaces, settings }: Model): boolean {
  const { namespace: name = "" } = job.metadata;
  const namespace = namespaces.facts.get(name);
  return namespace !== undefined && isManagedJob(job.metadata, namespace.metadata, settings);
}

/** Every job of one kind that is managed or controls a Workload, in a fixed order. */
export function pair(
  adapter: Adapter,
  jobs: readonly Job[],
  workloads: ReadonlyMap<string, DesiredWorkload>,
  model: Model,
) {
  const pairings = byOwner(adapter, workloads.values());
  for (const job of jobs) {
    const { namespace, uid } = job.metadata;
    const id = objectKey({ namespace, name: uid });
    const owned = pairings.get(id)?.workloads;
    if (!owned && !isManaged(job, model)) continue;
    const name = prebuiltNameOf(job);
    const prebuilt = name === undefined ? undefined : workloads.get(objectKey({ namespace, name }));
    pairings.set(id, { adapter, owner: job.metadata, job, workloads: owned ?? [], prebuilt });
  }
  return [...pairings].sort(([a], [b]) => compareText(a, b)).map(([, pairing]) => pairing);
}

function byOwner(adapter: Adapter, workloads: Iterable<DesiredWorkload>): Map<string, Pairing> {
  const pairings = new Map<string, Pairing>();
  for (const desired of workloads) {
    const controller = controllerOf(desired);
    if (!controller || adapterFor(controller) !== adapter) continue;
    const { name, uid } = controller;
    const { namespace } = desired.workload.metadata;
    const id = objectKey({ namespace, name: uid });
    const pairing = pairings.get(id) ?? { adapter, owner: { namespace, name, uid }, workloads: [] };
    pairing.workloads.push(desired);
    pairings.set(id, pairing);
  }
  return pairings;
}
