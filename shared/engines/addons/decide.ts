import type { Decision, Update, View } from "#contract/engine.ts";
import { sameContent } from "#kube/content.ts";
import { objectKey } from "#kube/object.ts";
import { earliest } from "#toolkit/timing.ts";
import { progressionOf, referencesOf } from "./add-on-status.ts";
import { type AddOn, type AddOnStatus, isManaged } from "./facts/add-on.ts";
import { install } from "./installations/install.ts";
import { updateInstallations } from "./installations/status.ts";
import { dueTasks, removalsOf, removeUsedConfirmation } from "./installations/uninstall.ts";
import { type Model, readModel } from "./model.ts";
import { notesOf } from "./notes.ts";
import { assignClusters } from "./rollout/assignment.ts";
import { rollOut } from "./rollout/roll-out.ts";
import type { Settings } from "./settings.ts";
import { servedAddOnStatus } from "./versions.ts";

export function decide(view: View<Settings>): Decision {
  const model = readModel(view);
  const decisions = model.addOns.map((addOn) => reconcileAddOn(addOn, model));
  const tasks = decisions.flatMap((decision) => decision.tasks);
  return {
    writes: [...decisions.flatMap(({ urgent }) => urgent), ...decisions.flatMap(({ others }) => others)],
    tasks: dueTasks(tasks, model),
    notes: decisions.flatMap(({ notes }) => notes),
    wakeAt: earliest(decisions.map(({ wakeAt }) => wakeAt)),
  };
}

/** Works out an add-on's configs, installs, removals and rollouts. Reporting uses it too. */
export function assess(addOn: AddOn, model: Model) {
  const references = referencesOf(addOn, model);
  const assignment = assignClusters(addOn, references, model);
  const installs = install(addOn, assignment, model);
  const removals = removalsOf(addOn, assignment, model);
  const isUnreadable = (namespace: string) =>
    model.unreadableKeys.has(objectKey({ namespace, name: addOn.metadata.name }));
  const pending = { ...removals, creating: installs.creating, isUnreadable };
  const rollouts = assignment.placements.map((placement) => rollOut(placement, assignment, pending, model));
  return { references, assignment, installs, removals, rollouts };
}

/** `urgent` has the writes that a rollout waits for. */
function reconcileAddOn(addOn: AddOn, model: Model) {
  const { references, assignment, installs, removals, rollouts } = assess(addOn, model);
  const installProgressions = isManaged(addOn)
    ? rollouts.map((rollout) => progressionOf(rollout, assignment, model))
    : references.installProgressions;
  // A hash is rolled out only once it is in the add-on's status. That write is conditional, so it fails if the
  // strategy was changed before the config and that change has not been seen yet.
  const isRecorded = sameContent(references, addOn.status);
  const { urgent, others } = isRecorded
    ? updateInstallations(addOn, assignment, rollouts, model)
    : { urgent: [], others: [] };
  // An object takes one write at a time.
  const own = [
    ...addOnWrite(addOn, { ...references, installProgressions }, model),
    ...removeUsedConfirmation(removals.uninstall, addOn, model.watches.addOns.resource),
  ].slice(0, 1);
  return {
    urgent: [...own, ...urgent],
    others: [...installs.writes, ...others],
    tasks: removals.tasks,
    notes: [...notesOf(addOn, { references, rollouts, removals }, model), ...installs.notes, ...removals.notes],
    wakeAt: earliest(assignment.placements.map(({ statuses }) => earliest(statuses.map(({ until }) => until)))),
  };
}

function addOnWrite(addOn: AddOn, status: AddOnStatus, model: Model): Update[] {
  if (sameContent(status, addOn.status)) return [];
  const { resource } = model.watches.addOns;
  const progress = status.installProgressions.flatMap(({ name, conditions }) =>
    conditions.filter(({ type }) => type === "Progressing").map(({ message }) => `${name}: ${message}`),
  );
  const body = { status: servedAddOnStatus(resource, status) };
  const reason = ["Report its configs and progress", ...progress].join("; ");
  return [{ verb: "merge", resource, target: addOn.metadata, subresource: "status", body, reason }];
}
