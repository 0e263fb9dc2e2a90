import * as z from "zod";
import { immutable, invalid, violations } from "#kube/field-errors.ts";
import { DnsSubdomain } from "#kube/names.ts";
import { Labels } from "#kube/selectors.ts";
import { type Integration, saysSuspended } from "../jobs/integration.ts";
import { MAX_EXEC_TIME_LABEL, PREBUILT_LABEL, PRIORITY_CLASS_LABEL, QUEUE_LABEL } from "../names.ts";
import {
  type Context,
  type Problems,
  type Validator,
  validateGates,
  validateGatesUpdate,
  validateInteger,
  validator,
} from "./rules.ts";

interface Job {
  labels: Labels;
  annotations: Labels;
  isSuspended: boolean;
}

const Labelled = z.looseObject({
  metadata: z.object({ labels: Labels.default({}), annotations: Labels.default({}) }).prefault({}),
});

const labelPath = (key: string) => `metadata.labels[${key}]`;
const labelOf = ({ labels }: Job, key: string) => labels[key] ?? "";

/** The rules for every kind of job, and then those of its own. */
export function jobValidator(integration: Integration): Validator {
  const schema = Labelled.transform((job) => ({ ...job.metadata, isSuspended: saysSuspended(integration, job) }));
  const validate = validator({ schema, state, change });
  return (review, context) => [...validate(review, context), ...(integration.validate?.(review, context) ?? [])];
}

function* state(job: Job): Problems {
  const queue = labelOf(job, QUEUE_LABEL);
  if (queue) yield* violations(DnsSubdomain, queue, labelPath(QUEUE_LABEL));
  const prebuilt = prebuiltOf(job);
  if (prebuilt.name) yield* violations(DnsSubdomain, prebuilt.name, prebuilt.field);
  yield* validateGates(job);
  const seconds = job.labels[MAX_EXEC_TIME_LABEL];
  if (seconds === undefined) return;
  yield* validateInteger((value) => value > 0, "should be greater than 0", seconds, labelPath(MAX_EXEC_TIME_LABEL));
}

function* change(job: Job, old: Job | undefined, context: Context): Problems {
  if (!old) return;
  yield* validateQueueUpdate(job, old, context);
  yield* validatePriorityClassUpdate(job, old);
  yield* validatePrebuiltUpdate(job, old);
  yield* validateGatesUpdate(job, old);
  const seconds = labelOf(job, MAX_EXEC_TIME_LABEL);
  if (seconds !== labelOf(old, MAX_EXEC_TIME_LABEL) && !(job.isSuspended && old.isSuspended)) {
    yield immutable(labelPath(MAX_EXEC_TIME_LABEL), seconds);
  }
}

function* validateQueueUpdate(job: Job, old: Job, { hasDefaultQueue }: Context): Problems {
  const [field, queue] = [labelPath(QUEUE_LABEL), labelOf(job, QUEUE_LABEL)];
  if (queue === labelOf(old, QUEUE_LABEL)) return;
  if (!job.isSuspended) yield immutable(field, queue);
  if (!queue && hasDefaultQueue) {
    yield invalid(field, queue, "queue-name must not be empty in namespace with default queue");
  }
}

function* validatePriorityClassUpdate(job: Job, old: Job): Problems {
  const field = labelPath(PRIORITY_CLASS_LABEL);
  const [name, oldName] = [labelOf(job, PRIORITY_CLASS_LABEL), labelOf(old, PRIORITY_CLASS_LABEL)];
  if (oldName && !name) yield invalid(field, name, "WorkloadPriorityClass cannot be removed from a workload");
  if (name && !oldName && !job.isSuspended) {
    yield invalid(field, name, "WorkloadPriorityClass cannot be added to a non-suspended workload");
  }
}

function* validatePrebuiltUpdate(job: Job, old: Job): Problems {
  const [after, before] = [prebuiltOf(job), prebuiltOf(old)];
  if (after.name === before.name || job.isSuspended) return;
  yield immutable(before.isAnnotation ? before.field : after.field, after.name);
}

function prebuiltOf(job: Job) {
  const annotated = job.annotations[PREBUILT_LABEL];
  return annotated
    ? { name: annotated, field: `metadata.annotations[${PREBUILT_LABEL}]`, isAnnotation: true }
    : { name: labelOf(job, PREBUILT_LABEL), field: labelPath(PREBUILT_LABEL), isAnnotation: false };
}
