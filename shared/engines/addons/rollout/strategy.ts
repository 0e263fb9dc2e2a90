import * as z from "zod";
import { Duration } from "#util/duration.ts";
import { describeIssue } from "#util/errors.ts";
import { objectKey } from "#kube/object.ts";
import type { RolloutStrategy } from "../facts/add-on.ts";
import { GROUP_INDEX_LABEL } from "../names.ts";
import type { Selection } from "./selection.ts";

const EXPECTED_SIZE = 'Expected an integer without quotes, or a percentage such as "25%"';

const Size = z.union([z.int(), z.string().regex(/^\d{1,9}%$/, EXPECTED_SIZE)], EXPECTED_SIZE);
type Size = z.infer<typeof Size>;

/** Durations come out as milliseconds. */
const Limits = z.object({
  progressDeadline: z.preprocess((text) => (text === "None" || text === "" ? undefined : text), Duration.optional()),
  minSuccessTime: Duration.default(0),
  maxFailures: Size.default(0),
  maxConcurrency: Size.default(0),
  mandatoryDecisionGroups: z
    .array(z.object({ groupName: z.string().default(""), groupIndex: z.int().default(0) }))
    .default([]),
});

const Strategy = Limits.extend({ type: z.enum(["All", "Progressive", "ProgressivePerGroup"]) });
export type Strategy = z.infer<typeof Strategy>;

export const ALL_AT_ONCE = Strategy.parse({ type: "All" });

/** Why a placement cannot roll out at all. */
export interface Problem {
  reason: "PlacementNotFound" | "InvalidRolloutStrategy";
  message: string;
}

export function readStrategy(written: RolloutStrategy, selection: Selection): Strategy | Problem {
  const { key, placement, ungrouped } = selection;
  if (!placement) {
    const message = `Placement ${key} does not exist, so no cluster is uninstalled. Create it, or remove it from the add-on's placements.`;
    return { reason: "PlacementNotFound", message };
  }
  if (ungrouped) {
    const decision = objectKey(ungrouped.metadata);
    return invalid(key, `PlacementDecision ${decision} has no integer in its label ${GROUP_INDEX_LABEL}`);
  }
  const { data, error } = Strategy.safeParse({ ...limitsOf(written), type: written.type });
  if (error) return invalid(key, describeIssue(error));
  if (data.type !== "Progressive" || data.maxConcurrency !== 0) return data;

  const groupSize = Size.safeParse(placement.spec.decisionStrategy?.groupStrategy?.clustersPerDecisionGroup ?? 0);
  if (groupSize.error) return invalid(key, `the Placement's clustersPerDecisionGroup: ${EXPECTED_SIZE}`);
  return { ...data, maxConcurrency: groupSize.data };
}

/** Divided first, as upstream does: 7% of 100 is 8. */
export function sizeOf(size: Size, total: number): number {
  return Math.max(0, typeof size === "number" ? size : Math.ceil((Number.parseInt(size, 10) / 100) * total));
}

function limitsOf({ type, all, progressive, progressivePerGroup }: RolloutStrategy): RolloutStrategy["all"] {
  if (type === "Progressive") return progressive;
  return type === "ProgressivePerGroup" ? progressivePerGroup : { progressDeadline: all?.progressDeadline };
}

function invalid(placement: string, cause: string): Problem {
  const message = `The rollout to placement ${placement} cannot go on (${cause}). Correct that, and it resumes.`;
  return { reason: "InvalidRolloutStrategy", message };
}
