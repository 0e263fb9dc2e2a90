import { setCondition } from "#kube/conditions.ts";
import { unhashed, withoutRepeats } from "../configs.ts";
import type { Progression } from "../facts/add-on.ts";
import type { Model } from "../model.ts";
import type { Assignment } from "./assignment.ts";
import { type ClusterRolloutStatus, isTimedOut } from "./cluster-status.ts";
import type { Rollout } from "./roll-out.ts";

/** A placement's entry in the add-on's status. */
export function progressionOf(rollout: Rollout, assignment: Assignment, model: Model): Progression {
  const { progression, problem } = rollout.placement;
  const withCondition = (status: boolean, reason: string, message: string) => ({
    ...progression,
    conditions: setCondition(progression.conditions, { type: "Progressing", status, reason, message }, model),
  });
  if (problem) return withCondition(false, problem.reason, problem.message);

  const { selected, configured, active, succeeded, failed, timedOut } = countsOf(rollout, assignment, model);
  const prefix = model.settings.wording === "current" ? `selected clusters ${selected}. configured addons ` : "";
  const message = (words: string) =>
    `${prefix}${active + succeeded}/${configured} ${words}, ${failed} failed ${timedOut} timeout.`;
  if (configured === 0 || succeeded < configured) return withCondition(true, "Progressing", message("progressing..."));
  // A failing cluster may just be in no decision.
  if (rollout.decisionsWait) return progression;

  const configReferences = progression.configReferences.map((reference) => ({
    ...reference,
    lastAppliedConfig: reference.desiredConfig,
    lastKnownGoodConfig: reference.desiredConfig,
  }));
  return { ...withCondition(false, "Completed", message("completed with no errors")), configReferences };
}

function countsOf(
  { placement: { selection, statuses }, toRollOut }: Rollout,
  assignment: Assignment,
  { settings }: Model,
) {
  const isLegacy = settings.counting === "legacy";
  const notInstalled = [...selection.clusters].filter((cluster) => !assignment.installed.has(cluster));
  const finished = statuses.filter(
    (rolloutStatus) => !rolloutStatus.holdsSlot && countsAsDone(rolloutStatus, isLegacy),
  );
  return {
    selected: selection.clusters.size,
    configured: isLegacy ? selection.clusters.size : statuses.length + notInstalled.length,
    active: statuses.filter(({ holdsSlot }) => holdsSlot).length + toRollOut.length,
    succeeded: finished.filter(({ state }) => state === "Succeeded").length,
    failed: finished.filter(({ state }) => state === "Failed").length,
    timedOut: statuses.filter(isTimedOut).length,
  };
}

function countsAsDone({ installation: { spec } }: ClusterRolloutStatus, isLegacy: boolean): boolean {
  if (spec.configs.length === 0) return true;
  return !isLegacy && withoutRepeats(spec.configs.map(unhashed)).length === spec.configs.length;
}
