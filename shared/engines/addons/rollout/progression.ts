import { setCondition } from "#kube/conditions.ts";
import { unhashed, withoutRepeats } from "../configs.ts";
import type { Progression } from "../facts/add-on.ts";
import type { Model } from "../model.ts";
import type { Graph } from "./graph.ts";
import { isTimedOut, type Position } from "./position.ts";
import type { Rollout } from "./roll-out.ts";

/** A placement's entry in the add-on's status. */
export function progressionOf(rollout: Rollout, graph: Graph, model: Model): Progression {
  const { progression, problem } = rollout.node;
  const withCondition = (status: boolean, reason: string, message: string) => ({
    ...progression,
    conditions: setCondition(progression.conditions, { type: "Progressing", status, reason, message }, model),
  });
  if (problem) return withCondition(false, problem.reason, problem.message);

  const { selected, configured, active, succeeded, failed, timedOut } = countsOf(rollout, graph, model);
  const prefix = model.settings.wording === "current" ? `selected clusters ${selected}. configured addons ` : "";
  const message = (words: string) =>
    `${prefix}${active + succeeded}/${configured} ${words}, ${failed} failed ${timedOut} timeout.`;
  if (configured === 0 || succeeded < configured) return withCondition(true, "Progressing", message("progressing..."));
  // A failing cluster may just be in no decision.
  if (rollout.doubt) return progression;

  const configReferences = progression.configReferences.map((reference) => ({
    ...reference,
    lastAppliedConfig: reference.desiredConfig,
    lastKnownGoodConfig: reference.desiredConfig,
  }));
  return { ...withCondition(false, "Completed", message("completed with no errors")), configReferences };
}

function countsOf({ node: { selection, positions }, given }: Rollout, graph: Graph, { settings }: Model) {
  const isLegacy = settings.counting === "legacy";
  const vacant = [...selection.clusters].filter((cluster) => !graph.installed.has(cluster));
  const resting = positions.filter((position) => !position.holdsSlot && conforms(position, isLegacy));
  return {
    selected: selection.clusters.size,
    configured: isLegacy ? selection.clusters.size : positions.length + vacant.length,
    active: positions.filter(({ holdsSlot }) => holdsSlot).length + given.length,
    succeeded: resting.filter(({ state }) => state === "Succeeded").length,
    failed: resting.filter(({ state }) => state === "Failed").length,
    timedOut: positions.filter(isTimedOut).length,
  };
}

function conforms({ installation: { spec } }: Position, isLegacy: boolean): boolean {
  if (spec.configs.length === 0) return true;
  return !isLegacy && withoutRepeats(spec.configs.map(unhashed)).length === spec.configs.length;
}
