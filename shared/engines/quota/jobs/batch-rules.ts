import * as z from "zod";
import { parseBoolean } from "#util/boolean.ts";
import { forbidden, invalid } from "#kube/field-errors.ts";
import { Labels } from "#kube/selectors.ts";
import { EQUAL_COMPLETIONS_ANNOTATION, MIN_PARALLELISM_ANNOTATION } from "../names.ts";
import { integerWhere, type Problems, type Rules } from "../webhooks/rules.ts";

const Job = z.object({
  metadata: z.object({ annotations: Labels.default({}) }).prefault({}),
  spec: z
    .object({
      suspend: z.boolean().default(false),
      parallelism: z.int().default(1),
      completions: z.int().optional(),
      completionMode: z.string().optional(),
    })
    .prefault({}),
});
type Job = z.infer<typeof Job>;

const minParallelismOf = ({ metadata }: Job) => metadata.annotations[MIN_PARALLELISM_ANNOTATION];

export const partialAdmissionRules: Rules<Job> = {
  schema: Job,
  state: validEqualCompletions,
  *change(job, old) {
    // Checked only as it is set, since a partial admission may lower the parallelism to the minimum itself.
    if (!old || minParallelismOf(job) !== minParallelismOf(old)) yield* validMinParallelism(job);
    if (!old || minParallelismOf(old) === undefined) return;
    if (!old.spec.suspend && job.spec.parallelism !== old.spec.parallelism) {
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

/** The API server lets `completions` change only on an Indexed Job, and only together with an equal `parallelism`. */
function* validEqualCompletions({ metadata, spec }: Job): Problems {
  const text = metadata.annotations[EQUAL_COMPLETIONS_ANNOTATION];
  if (text === undefined) return;
  const field = `metadata.annotations[${EQUAL_COMPLETIONS_ANNOTATION}]`;
  const isEnabled = parseBoolean(text);
  if (isEnabled === undefined) yield invalid(field, text, "should be a boolean, such as true or false");
  if (!isEnabled) return;
  if (spec.completionMode !== "Indexed") yield invalid(field, text, "should not be enabled for NonIndexed jobs");
  if (spec.parallelism !== (spec.completions ?? 1)) {
    const rule = `should be equal to parallelism when the annotation ${EQUAL_COMPLETIONS_ANNOTATION} is true`;
    yield invalid("spec.completions", spec.completions, rule);
  }
}
