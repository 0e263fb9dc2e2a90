import { wasRefusedWith } from "#toolkit/answers.ts";
import { inParallel } from "#toolkit/tasks.ts";
import type { Visit } from "./visit.ts";

const MAX_CONFLICTS = 5;

/** Gives each item its turn, while there is time. */
export async function takeTurns<T>(visit: Visit, items: readonly T[], handle: (item: T) => Promise<void>) {
  if (!(await inParallel(visit, items, handle))) visit.report.isUnfinished = true;
}

/** A write is conditional on the version that it was decided on. Where that has passed, the step decides again. */
export async function againOnConflict(step: (isRetry: boolean) => Promise<void>): Promise<void> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await step(conflicts > 0);
    } catch (error) {
      if (conflicts === MAX_CONFLICTS || !wasRefusedWith(409, error)) throw error;
    }
  }
}
