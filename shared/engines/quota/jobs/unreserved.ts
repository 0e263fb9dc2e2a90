import * as z from "zod";
import type { Facts, View } from "#contract/engine.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import { compareText } from "#util/json.ts";
import { addTo, flavorResource, type Usage } from "../amounts.ts";
import type { Job } from "../facts/job.ts";
import type { ClusterQueue } from "../facts/queues.ts";
import type { Workload } from "../facts/workload.ts";
import type { Model } from "../model.ts";
import { QUEUE_LABEL } from "../names.ts";
import { chargeOf, podsInUse } from "../workloads/charge.ts";
import { demandOf, totalRequests } from "../workloads/demand.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { wasStarted } from "./integration.ts";
import { integrations } from "./integrations.ts";
import { isManaged } from "./job-info.ts";

/** What a claim on a job spends: the quota that its Workload held when the start was decided. */
export const StartClaim = z.object({
  workload: z.string(),
  clusterQueue: z.string(),
  usage: z.array(z.tuple([z.string(), z.string().transform(BigInt)])).transform((pairs) => new Map(pairs)),
});
type OpenStart = z.infer<typeof StartClaim>;

/** Quota that is in use though no Workload holds it. */
export interface UnheldUsage {
  clusterQueue: string;
  usage: Usage;
}

export function startClaimOf(desired: DesiredWorkload): z.input<typeof StartClaim> {
  return {
    workload: desired.key,
    clusterQueue: desired.status.admission?.clusterQueue ?? "",
    usage: storedUsage(chargeOf(desired)),
  };
}

export function storedUsage(usage: Usage): [string, string][] {
  return [...usage].map(([key, amount]) => [key, String(amount)]);
}

export function openStarts(view: View): OpenStart[] {
  const claims = integrations.flatMap(({ watch }) => [...view.claims(watch).values()]);
  return claims.flatMap((spends) => StartClaim.safeParse(spends).data ?? []);
}

/**
 * The engine releases no Workload while its job's start is in flight, but others can deactivate, finish or remove one.
 * Its quota then stays taken until the start's outcome is known.
 */
export function unheldStarts(view: View, workloads: readonly DesiredWorkload[]): OpenStart[] {
  const starts = openStarts(view);
  if (starts.length === 0) return [];
  const heldIn = new Map(workloads.map(({ key, heldAdmission }) => [key, heldAdmission?.clusterQueue]));
  return starts.filter(({ workload, clusterQueue }) => heldIn.get(workload) !== clusterQueue);
}

/** What a job uses while no Workload holds quota for it. */
export interface UnreservedJob extends UnheldUsage {
  subject: string;
}

/**
 * A job runs with no reservation when its Workload or admission is removed by force, or when it got past the webhook.
 * Until it has stopped, its own requests are charged to its queue. A job that is being deleted is left out: nothing can
 * stop it, so with outsized requests it could block a whole cohort for ever.
 */
export function unreservedJobs(facts: Facts, model: Model, workloads: readonly DesiredWorkload[]): UnreservedJob[] {
  const reserved = new Set(workloads.map(({ job, heldAdmission }) => heldAdmission && job));
  const uses = integrations.flatMap(({ watch }) =>
    facts
      .all(watch)
      .filter((job) => hasPods(job) && !reserved.has(job) && isManaged(job, model))
      .map((job) => {
        const { namespace, labels } = job.metadata;
        const local = model.localQueues.facts.get(objectKey({ namespace, name: labels?.[QUEUE_LABEL] ?? "" }));
        const clusterQueue = local?.spec.clusterQueue ?? "";
        const usage = usageOf(job, model.clusterQueues.facts.get(clusterQueue), model);
        return { subject: describeObject(watch.resource, job.metadata), clusterQueue, usage };
      }),
  );
  return uses.sort((a, b) => compareText(a.subject, b.subject));
}

function hasPods(job: Job): boolean {
  if (job.metadata.deletionTimestamp || job.outcome) return false;
  return job.hasActivePods || (!job.isSuspended && wasStarted(job));
}

/** Its flavors are no longer known, so it is charged in each one that its node selector allows. */
function usageOf(job: Job, queue: ClusterQueue | undefined, model: Model): Usage {
  const usage = new Map<string, bigint>();
  for (const podSet of demandOf(asWorkload(job), model).podSets) {
    const allows = (flavor: string) =>
      Object.entries(model.flavors.facts.get(flavor)?.spec.nodeLabels ?? {}).every(
        ([key, value]) => (podSet.placement.nodeSelector?.[key] ?? value) === value,
      );
    const requests = totalRequests(podSet).set("pods", BigInt(podSet.count));
    for (const { coveredResources, flavors } of queue?.spec.resourceGroups ?? []) {
      for (const { name } of flavors.filter((flavor) => allows(flavor.name))) {
        for (const resource of coveredResources)
          addTo(usage, flavorResource(name, resource), requests.get(resource) ?? 0n);
      }
    }
  }
  return usage;
}

function asWorkload(job: Job): Workload {
  const podSets = (job.podSets ?? []).map(({ name, count, template: { spec } }, index) => ({
    name,
    count: podsInUse(job, index) || count,
    template: { spec },
  }));
  const { labels: _labels, annotations: _annotations, ...metadata } = job.metadata;
  return { metadata, spec: { queueName: "", podSets, active: true, priority: 0 }, status: { conditions: [] } };
}
