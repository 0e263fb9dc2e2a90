import type { Job } from "../facts/job.ts";
import type { Workload } from "../facts/workload.ts";
import type { Model } from "../model.ts";
import { POD_PRIORITY, PRIORITY_CLASS_LABEL, WORKLOAD_PRIORITY } from "../names.ts";
import type { Wait } from "../workloads/desired.ts";

export type Priority = Pick<Workload["spec"], "priority" | "priorityClassRef">;

/** The priority that the job's Workload should have, or which class is missing. */
export function priorityOf(job: Job, model: Model): Priority | Wait {
  const label = job.metadata.labels?.[PRIORITY_CLASS_LABEL];
  const name = label || job.priorityClassName || globalDefault(model);
  if (!name) return { priority: 0 };
  const [source, classes] = label
    ? [WORKLOAD_PRIORITY, model.workloadPriorityClasses]
    : [POD_PRIORITY, model.priorityClasses];
  const found = classes.readable(name);
  if (found) return { priority: found.value, priorityClassRef: { ...source, name } };
  return {
    reason: "PriorityClassNotFound",
    message: `${source.kind} ${name} doesn't exist. Create it, or name another`,
  };
}

function globalDefault({ priorityClasses }: Model): string | undefined {
  const defaults = priorityClasses.allReadable().filter((candidate) => candidate.globalDefault);
  return defaults.sort((a, b) => a.value - b.value)[0]?.metadata.name;
}
