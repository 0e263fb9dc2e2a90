import * as z from "zod";
import type { Review } from "#contract/engine.ts";
import { Labels } from "#kube/selectors.ts";
import { type Integration, saysSuspended, withSuspend } from "../jobs/integration.ts";
import { asksToBeQueued, exemptNamespaces } from "../jobs/job-info.ts";
import type { Model } from "../model.ts";
import { FINALIZER, PRIORITY_CLASS_LABEL, QUEUE_LABEL } from "../names.ts";
import type { Settings } from "../settings.ts";

const DEFAULT = "default";

/** The engine's summary. With none, no default is known, and a Job that names a queue is suspended all the same. */
export const Defaults = z
  .object({ namespacesWithQueue: z.array(z.string()), hasPriorityClass: z.boolean() })
  .catch({ namespacesWithQueue: [], hasPriorityClass: false });
export type Defaults = z.infer<typeof Defaults>;

export function defaultsOf({ localQueues, workloadPriorityClasses }: Model): Defaults {
  const queues = [...localQueues.facts.values()].filter(({ metadata }) => metadata.name === DEFAULT);
  return {
    namespacesWithQueue: queues.flatMap(({ metadata }) => metadata.namespace ?? []),
    hasPriorityClass: !workloadPriorityClasses.isMissing(DEFAULT),
  };
}

const Job = z.looseObject({
  metadata: z.looseObject({ labels: Labels.optional() }),
  spec: z.looseObject({}),
});

/**
 * The API server has applied `managedJobsNamespaceSelector` before it calls. It sees a namespace's labels as they are
 * now, where a summary could lag and let a Job start.
 */
export function defaultedJob(
  integration: Integration,
  { object, namespace }: Review,
  settings: Settings,
  defaults: Defaults,
) {
  const { data: job } = Job.safeParse(object);
  if (!job || exemptNamespaces(settings).includes(namespace)) return undefined;
  const labels = { ...job.metadata.labels };
  if (defaults.namespacesWithQueue.includes(namespace)) labels[QUEUE_LABEL] ||= DEFAULT;
  if (defaults.hasPriorityClass) labels[PRIORITY_CLASS_LABEL] ||= DEFAULT;
  const metadata = { ...job.metadata, labels };
  if (asksToBeQueued(metadata, settings)) return withSuspend(integration, true, { ...job, metadata });
  return defaults.hasPriorityClass ? { ...job, metadata } : undefined;
}

const WithFinalizers = z.looseObject({ metadata: z.looseObject({ finalizers: z.array(z.string()).default([]) }) });

export function withFinalizer({ object }: Review) {
  const { data } = WithFinalizers.safeParse(object);
  if (!data || data.metadata.finalizers.includes(FINALIZER)) return undefined;
  return { ...data, metadata: { ...data.metadata, finalizers: [...data.metadata.finalizers, FINALIZER] } };
}

const EditedJob = Job.pick({ metadata: true });

/**
 * Only Tender may let a queued job make more pods, and its own writes are not sent here. So an edit that resumes or
 * enlarges one is accepted with the job suspended, and Tender starts it once it is admitted as it now is.
 */
export function editedJob(integration: Integration, { object, oldObject, namespace }: Review, settings: Settings) {
  const { data: job } = EditedJob.safeParse(object);
  if (!job || exemptNamespaces(settings).includes(namespace) || !asksToBeQueued(job.metadata, settings))
    return undefined;
  if (saysSuspended(integration, job)) return undefined;
  const runsMore = saysSuspended(integration, oldObject) || grows(integration, job, oldObject);
  return runsMore ? withSuspend(integration, true, job) : undefined;
}

function grows({ schema }: Integration, object: unknown, oldObject: unknown): boolean {
  const [job, old] = [object, oldObject].map((one) => schema.safeParse(one).data);
  if (!job || !old || job.outcome) return false;
  return job.podSets.some(({ count }, index) => count > (old.podSets[index]?.count ?? 0));
}
