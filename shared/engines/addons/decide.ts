import type { Note, Plan, Task, Update, View, Write } from "#engine";
import { sameContent } from "#kube/content.ts";
import { objectKey } from "#kube/object.ts";
import { type AddOn, type AddOnStatus, isManaged } from "./facts/add-on.ts";
import { departuresOf, dueTasks } from "./installations/departures.ts";
import { install } from "./installations/install.ts";
import { metadataWrite } from "./installations/metadata.ts";
import { statusWrite, type Turn } from "./installations/status.ts";
import { notesOf } from "./notes.ts";
import { referencesOf } from "./references.ts";
import { buildGraph, emptyGraph, type Graph } from "./rollout/graph.ts";
import { progressionOf } from "./rollout/progression.ts";
import { type Rollout, rollOut } from "./rollout/roll-out.ts";
import { isPartial } from "./rollout/selection.ts";
import { isWaiting } from "./rollout/standing.ts";
import { decisionsUnsettled, listOf, type Wait } from "./rollout/waits.ts";
import { readScope, type Scope } from "./scope.ts";
import type { Settings } from "./settings.ts";
import { servedAddOnStatus } from "./v1alpha1.ts";

interface AddOnPlan {
  /** The writes that a rollout waits for. */
  urgent: Write[];
  others: Write[];
  tasks: Task[];
  notes: Note[];
  timers: number[];
}

export function decide(view: View<Settings>): Plan {
  const scope = readScope(view);
  const plans = scope.addOns.map((addOn) => planAddOn(addOn, scope));
  const wakeAt = plans.flatMap(({ timers }) => timers).reduce((a, b) => Math.min(a, b), Infinity);
  const tasks = plans.flatMap((plan) => plan.tasks);
  return {
    writes: [...plans.flatMap(({ urgent }) => urgent), ...plans.flatMap(({ others }) => others)],
    tasks: dueTasks(tasks, scope),
    notes: plans.flatMap(({ notes }) => notes),
    wakeAt: wakeAt === Infinity ? undefined : wakeAt,
  };
}

function planAddOn(addOn: AddOn, scope: Scope): AddOnPlan {
  const references = referencesOf(addOn, scope);
  const graph = isManaged(addOn) ? buildGraph(addOn, references, scope) : emptyGraph();
  const installs = install(addOn, graph, scope);
  const departures = departuresOf(graph, scope);
  const doubt = doubtAbout(graph, departures.unconfirmed);
  const rollouts = graph.nodes.map((node) => rollOut(node, graph, doubt, scope));

  const installProgressions = isManaged(addOn)
    ? rollouts.map((rollout) => progressionOf(rollout, graph, doubt !== undefined, scope))
    : references.installProgressions;
  // A hash is handed out only once it is in the add-on's status. That write is conditional, so it fails if the
  // strategy was changed before the config and that change has not been seen yet.
  const turns = sameContent(references, addOn.status) ? turnsOf(addOn, graph, rollouts, scope) : [];
  const isUrgent = ({ isGiven, standing }: Turn) => isGiven === true || standing?.holdsSlot === true;
  const write = (turn: Turn) =>
    statusWrite(addOn, turn, scope) ?? metadataWrite(addOn, turn.installation, graph, scope) ?? [];

  return {
    urgent: [
      ...addOnWrite(addOn, { ...references, installProgressions }, scope),
      ...turns.filter(isUrgent).flatMap(write),
    ],
    others: [...installs.writes, ...turns.filter((turn) => !isUrgent(turn)).flatMap(write)],
    tasks: departures.tasks,
    notes: [...notesOf(addOn, references, rollouts, scope), ...installs.notes, ...departures.notes],
    timers: graph.nodes.flatMap(({ standings }) => standings.flatMap(({ until }) => until ?? [])),
  };
}

/** A cluster that is out of sight may hold a slot, have failed, or be one that must go first. */
function doubtAbout({ nodes }: Graph, unconfirmed: string[]): Wait | undefined {
  if (unconfirmed.length > 0) return decisionsUnsettled(`Missing from the decisions: ${listOf(unconfirmed)}.`);
  const partial = nodes.find(({ selection }) => isPartial(selection))?.selection;
  return partial && decisionsUnsettled(`Placement ${partial.key} counts more clusters than its decisions list.`);
}

/** Every installation that can be written. */
function turnsOf(addOn: AddOn, { unplaced }: Graph, rollouts: Rollout[], scope: Scope): Turn[] {
  const given = new Set([...unplaced.filter(isWaiting), ...rollouts.flatMap((rollout) => [...rollout.given])]);
  const standings = [...unplaced, ...rollouts.flatMap(({ node }) => node.standings)];
  const byCluster = new Map(standings.map((standing) => [standing.cluster, standing]));
  return (scope.installations.get(addOn.metadata.name) ?? []).flatMap((installation) => {
    const key = objectKey(installation.metadata);
    if (scope.claims.has(key) || scope.unreadable.has(key)) return [];
    const standing = byCluster.get(installation.metadata.namespace);
    return { installation, standing, isGiven: standing && given.has(standing) };
  });
}

function addOnWrite(addOn: AddOn, status: AddOnStatus, scope: Scope): Update[] {
  if (sameContent(status, addOn.status)) return [];
  const { resource } = scope.watches.addOns;
  const progress = status.installProgressions.flatMap(({ name, conditions }) =>
    conditions.filter(({ type }) => type === "Progressing").map(({ message }) => `${name}: ${message}`),
  );
  const body = { status: servedAddOnStatus(resource, status) };
  const reason = ["Report its configs and progress", ...progress].join("; ");
  return [{ verb: "merge", resource, target: addOn.metadata, subresource: "status", body, reason }];
}
