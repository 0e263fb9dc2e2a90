import type { Note, Decision, Task, Update, View, Write } from "#contract/engine.ts";
import { sameContent } from "#kube/content.ts";
import { objectKey } from "#kube/object.ts";
import { earliest } from "#toolkit/timing.ts";
import { type AddOn, type AddOnStatus, isManaged } from "./facts/add-on.ts";
import { departuresOf, dueTasks } from "./installations/departures.ts";
import { install } from "./installations/install.ts";
import { removeUsedConfirmation } from "./installations/mass-uninstall.ts";
import { updateInstallations } from "./installations/update.ts";
import { type Model, readModel } from "./model.ts";
import { notesOf } from "./notes.ts";
import { referencesOf } from "./references.ts";
import { buildGraph, emptyGraph } from "./rollout/graph.ts";
import { progressionOf } from "./rollout/progression.ts";
import { rollOut } from "./rollout/roll-out.ts";
import type { Settings } from "./settings.ts";
import { servedAddOnStatus } from "./versions.ts";

interface AddOnPlan {
  /** The writes that a rollout waits for. */
  urgent: Write[];
  others: Write[];
  tasks: Task[];
  notes: Note[];
  wakeAt: number | undefined;
}

export function decide(view: View<Settings>): Decision {
  const model = readModel(view);
  const plans = model.addOns.map((addOn) => planAddOn(addOn, model));
  const tasks = plans.flatMap((plan) => plan.tasks);
  return {
    writes: [...plans.flatMap(({ urgent }) => urgent), ...plans.flatMap(({ others }) => others)],
    tasks: dueTasks(tasks, model),
    notes: plans.flatMap(({ notes }) => notes),
    wakeAt: earliest(plans.map(({ wakeAt }) => wakeAt)),
  };
}

/** Where an add-on and each of its rollouts stand. */
export function assess(addOn: AddOn, model: Model) {
  const references = referencesOf(addOn, model);
  const graph = isManaged(addOn) ? buildGraph(addOn, references, model) : emptyGraph();
  const installs = install(addOn, graph, model);
  const departures = departuresOf(addOn, graph, model);
  const isUnreadable = (namespace: string) =>
    model.unreadableKeys.has(objectKey({ namespace, name: addOn.metadata.name }));
  const inTransit = { ...departures, arriving: installs.arriving, isUnreadable };
  const rollouts = graph.nodes.map((node) => rollOut(node, graph, inTransit, model));
  return { references, graph, installs, departures, rollouts };
}

function planAddOn(addOn: AddOn, model: Model): AddOnPlan {
  const { references, graph, installs, departures, rollouts } = assess(addOn, model);
  const installProgressions = isManaged(addOn)
    ? rollouts.map((rollout) => progressionOf(rollout, graph, model))
    : references.installProgressions;
  // A hash is handed out only once it is in the add-on's status. That write is conditional, so it fails if the
  // strategy was changed before the config and that change has not been seen yet.
  const isRecorded = sameContent(references, addOn.status);
  const { urgent, others } = isRecorded
    ? updateInstallations(addOn, graph, rollouts, model)
    : { urgent: [], others: [] };
  // An object takes one write at a time.
  const own = [
    ...addOnWrite(addOn, { ...references, installProgressions }, model),
    ...removeUsedConfirmation(departures.uninstall, addOn, model.watches.addOns.resource),
  ].slice(0, 1);
  return {
    urgent: [...own, ...urgent],
    others: [...installs.writes, ...others],
    tasks: departures.tasks,
    notes: [...notesOf(addOn, { references, rollouts, departures }, model), ...installs.notes, ...departures.notes],
    wakeAt: earliest(graph.nodes.map(({ positions }) => earliest(positions.map(({ until }) => until)))),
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
