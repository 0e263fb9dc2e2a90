import * as z from "zod";
import type { Watch } from "#contract/engine.ts";
import type { Json, JsonObject } from "#util/json.ts";
import { groupOf, type Resource } from "#kube/object.ts";
import { Labels } from "#kube/selectors.ts";
import { withSalvage } from "#toolkit/salvage.ts";
import { Job, type JobPodSet } from "../facts/job.ts";
import { QUEUE_LABEL } from "../names.ts";
import type { Validator } from "../webhooks/rules.ts";

/** A whole pod template. It holds environment values, so only a task ever has one. */
export const Template = z.object({
  metadata: z.object({ labels: Labels.optional(), annotations: Labels.optional() }).prefault({}),
  spec: z.record(z.string(), z.custom<Json>()).default({}),
});
export type Template = z.infer<typeof Template>;

export interface WholePodSet extends Omit<JobPodSet, "template"> {
  template: Template;
}

export interface WholeJob extends Omit<Job, "podSets"> {
  podSets: WholePodSet[];
}

export interface PodSetPatch {
  name: string;
  /** Given only for a pod set that can be admitted in part. */
  count?: number;
  /** A merge patch. */
  template: JsonObject;
}

/** All that is particular to one kind of job. Its watch, RBAC, webhooks, rows and plans follow from this. */
export interface Adapter {
  watch: Watch<Job>;
  schema: z.ZodType<WholeJob>;
  /** Template labels that the kind's own controller needs, and that a stop therefore keeps. */
  controllerLabels: readonly string[];
  /** Template labels that its Workload does without. */
  uncopiedLabels: readonly string[];
  /** The label in which its controller gives each pod the job's uid. Where a template lacks it, a start adds another. */
  uidLabel?: string;
  /** The path of the boolean that keeps its pods from running. */
  suspendField: readonly string[];
  /** The merge patch that changes its pod sets, which come in their order. */
  patchPodSets(podSets: readonly PodSetPatch[], job: Pick<Job, "metadata">): JsonObject;
  /** The merge patch of its status that ends `hasStarted`. */
  forgetStart: JsonObject;
  /** The merge patch of its status once this many pods run and are ready. Only a plan sends it, and only in memory. */
  withPods: (count: number) => JsonObject;
  /** What the webhook refuses, beside what it does for every kind. */
  validate?: Validator;
}

export function watchJobs(resource: Resource, schema: z.ZodType<WholeJob>): Watch<Job> {
  const trim = (job: WholeJob): z.input<typeof Job> =>
    job.metadata.labels?.[QUEUE_LABEL] ? job : { ...job, podSets: undefined };
  const salvage = schema.transform((job): z.input<typeof Job> => ({ ...job, podSets: undefined })).pipe(Job);
  const watch = { resource, schema: withSalvage(schema.transform(trim).pipe(Job).meta({ revision: 2 }), salvage) };
  // The group of a CRD has a dot, and a cluster that lacks the CRD must not wait for it.
  return groupOf(resource.apiVersion).includes(".") ? { ...watch, optional: true } : watch;
}
