import * as z from "zod";
import { forbidden, immutable, invalid, violations } from "#kube/field-errors.ts";
import { DnsSubdomain } from "#kube/names.ts";
import { Labels } from "#kube/selectors.ts";
import { MAX_EXEC_TIME_LABEL, MIN_PARALLELISM_ANNOTATION, PRIORITY_CLASS_LABEL, QUEUE_LABEL } from "../names.ts";
import type { Context, Problems, Rules } from "./rules.ts";

const Job = z.object({
  metadata: z.object({ labels: Labels.default({}), annotations: Labels.default({}) }).prefault({}),
  spec: z
    .object({ suspend: z.boolean().default(false), parallelism: z.int().default(1), completions: z.int().optional() })
    .prefault({}),
});
type Job = z.infer<typeof Job>;

const labelPath = (key: string) => `metadata.labels[${key}]`;
const labelOf = ({ metadata }: Job, key: string) => metadata.labels[key] ?? "";
const minParallelismOf = ({ metadata }: Job) => metadata.annotations[MIN_PARALLELISM_ANNOTATION];

export const jobRules: Rules<Job> = {
  schema: Job,
  *state(job) {
    const queue = labelOf(job, QUEUE_LABEL);
    if (queue) yield* violations(DnsSubdomain, queue, labelPath(QUEUE_LABEL));
    const seconds = job.metadata.labels[MAX_EXEC_TIME_LABEL];
    if (seconds === undefined) return;
    yield* integerWhere((value) => value > 0, "should be greater than 0", seconds, labelPath(MAX_EXEC_TIME_LABEL));
  },
  *change(job, old, context) {
    // Checked only as it is set, since a partial admission may lower the parallelism to the minimum itself.
    if (!old || minParallelismOf(job) !== minParallelismOf(old)) yield* validMinParallelism(job);
    if (!old) return;
    yield* queueChange(job, old, context);
    yield* priorityClassChange(job, old);
    const seconds = labelOf(job, MAX_EXEC_TIME_LABEL);
    if (seconds !== labelOf(old, MAX_EXEC_TIME_LABEL) && !(job.spec.suspend && old.spec.suspend)) {
      yield immutable(labelPath(MAX_EXEC_TIME_LABEL), seconds);
    }
    if (minParallelismOf(old) !== undefined && !old.spec.suspend && job.spec.parallelism !== old.spec.parallelism) {
      yield forbidden(
        "spec.parallelism",
        "cannot change when partial admission is enabled and the job is not suspended",
      );
    }
  },
};

function* validMinParallelism(job: Job): Problems {
  const minimum = minParallelismOf(job);
  if (minimum === undefined) return;
  const count = Math.min(job.spec.parallelism, job.spec.completions ?? Infinity);
  const field = `metadata.annotations[${MIN_PARALLELISM_ANNOTATION}]`;
  yield* integerWhere((value) => value > 0 && value < count, `should be between 0 and ${count - 1}`, minimum, field);
}

function* queueChange(job: Job, old: Job, { namespace, defaults }: Context): Problems {
  const [field, queue] = [labelPath(QUEUE_LABEL), labelOf(job, QUEUE_LABEL)];
  if (queue === labelOf(old, QUEUE_LABEL)) return;
  if (!job.spec.suspend) yield immutable(field, queue);
  if (!queue && defaults.namespacesWithQueue.includes(namespace)) {
    yield invalid(field, queue, "queue-name must not be empty in namespace with default queue");
  }
}

function* priorityClassChange(job: Job, old: Job): Problems {
  const field = labelPath(PRIORITY_CLASS_LABEL);
  const [name, oldName] = [labelOf(job, PRIORITY_CLASS_LABEL), labelOf(old, PRIORITY_CLASS_LABEL)];
  if (oldName && !name) yield invalid(field, name, "WorkloadPriorityClass cannot be removed from a workload");
  if (name && !oldName && !job.spec.suspend) {
    yield invalid(field, name, "WorkloadPriorityClass cannot be added to a non-suspended workload");
  }
}

function* integerWhere(holds: (value: number) => boolean, rule: string, text: string, field: string): Problems {
  const { data: value } = z.int32().safeParse(/^[+-]?\d+$/.test(text) && Number(text));
  if (value === undefined) yield invalid(field, text, "should be a 32-bit integer");
  else if (!holds(value)) yield invalid(field, value, rule);
}
