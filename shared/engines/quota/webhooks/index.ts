import type { Review, Verdict, Webhooks } from "#engine";
import type { Json } from "#kube/json.ts";
import { adapterOfKind, adapters } from "../jobs/adapters.ts";
import type { Settings } from "../settings.ts";
import { Defaults, defaultedJob, withFinalizer } from "./defaults.ts";
import { entries } from "./entries.ts";
import { jobValidator } from "./job.ts";
import { clusterQueueRules, cohortRules, flavorRules } from "./queues.ts";
import { type Validator, validator } from "./rules.ts";
import { workloadRules } from "./workload.ts";

interface Kind {
  validate: Validator;
  mutate?(review: Review, settings: Settings, defaults: Defaults): Verdict["defaulted"];
}

const KINDS = new Map<string, Kind>([
  ["ClusterQueue", { validate: validator(clusterQueueRules), mutate: withFinalizer }],
  ["Cohort", { validate: validator(cohortRules) }],
  ["ResourceFlavor", { validate: validator(flavorRules), mutate: withFinalizer }],
  ["Workload", { validate: validator(workloadRules) }],
  ...adapters.map((adapter): [string, Kind] => [
    adapter.watch.resource.kind,
    { validate: jobValidator(adapter), mutate: (...asked) => defaultedJob(adapter, ...asked) },
  ]),
]);

export const webhooks: Webhooks<Settings> = {
  entries,
  needsSummary: ({ kind }) => adapterOfKind(kind) !== undefined,
  review,
};

function review(request: Review, settings: Settings, summary: Json | undefined): Verdict {
  const kind = KINDS.get(request.kind);
  const defaults = Defaults.parse(summary);
  return request.phase === "mutate"
    ? { defaulted: kind?.mutate?.(request, settings, defaults) }
    : { problems: kind?.validate(request, { namespace: request.namespace, defaults }) };
}
