import type { Note, Task } from "#contract/engine.ts";
import { describeObject } from "#kube/object.ts";
import { forgetOthers } from "#toolkit/tasks.ts";
import type { AddOn } from "../facts/add-on.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import type { Graph, Node, Stray } from "../rollout/graph.ts";
import { faultOf } from "../rollout/selection.ts";
import { Absence, leaveTask } from "./leave.ts";
import { isHeld, type Uninstall } from "./mass-uninstall.ts";

const HELD = "No placement selects its cluster, but so many would be uninstalled that the add-on needs a confirmation.";

export interface Departures {
  /** One for each cluster that seems to be leaving, whether it is due or not. */
  tasks: Task[];
  notes: Note[];
  /** Those whose clusters may yet turn up on another page. */
  unconfirmed: Installation[];
  /** Those that are left alone because they may belong to a Placement that is missing or misconfigured. */
  kept: Installation[];
  uninstall: Uninstall;
}

/** What to do about the installations whose clusters are missing from the decisions. */
export function departuresOf(addOn: AddOn, { nodes, strays }: Graph, model: Model): Departures {
  const subjectOf = ({ metadata }: Installation) => describeObject(model.watches.installations.resource, metadata);
  const notes: Note[] = [];
  const kept: Installation[] = [];
  const leaving: Stray[] = [];
  for (const stray of strays.values()) {
    if (model.unreadable.has(stray.installation)) continue;
    const [fault] = faultsOf(stray.leaves ? [stray.leaves] : nodes);
    if (fault) {
      const message = `It is left as it is, since it may belong to Placement ${fault.key}, which ${fault.cause}.`;
      notes.push({ subject: subjectOf(stray.installation), reason: fault.reason, message });
      kept.push(stray.installation);
    } else {
      leaving.push(stray);
    }
  }

  const installed = (model.installations.get(addOn.metadata.name) ?? [])
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.namespace);
  // An unreadable one is left alone, but counts, as it does in the live reads that come before an uninstall.
  const unreadable = [...strays.values()].filter(({ installation }) => model.unreadable.has(installation));
  const unselected = [...leaving, ...(faultsOf(nodes).length > 0 ? [] : unreadable)].filter(({ leaves }) => !leaves);
  const uninstall = { leaving: unselected.length, installed: installed.length };
  const departures: Departures = { tasks: [], notes, unconfirmed: [], kept, uninstall };
  for (const stray of leaving) {
    const subject = subjectOf(stray.installation);
    if (!stray.leaves && isHeld(uninstall, addOn)) {
      notes.push({ subject, reason: "UninstallHeld", message: HELD });
      departures.unconfirmed.push(stray.installation);
      continue;
    }
    const absence = absenceOf(stray, model.savedProgress.get(subject)?.progress);
    departures.tasks.push(leaveTask(subject, stray, absence, { installed, watches: model.watches }));
    notes.push({ subject, reason: "Leaving", message: describeLeaving(stray) });
    if (!absence?.isConfirmed) departures.unconfirmed.push(stray.installation);
  }
  return departures;
}

export function faultsOf(nodes: readonly Node[]) {
  return nodes.flatMap(({ selection: { key, placement } }) => {
    const fault = faultOf(placement);
    return fault ? { key, ...fault } : [];
  });
}

/** The tasks that are due, and one to clear each saved progress whose cluster has come back or gone. */
export function dueTasks(tasks: readonly Task[], { savedProgress, now }: Model): Task[] {
  const due = tasks.filter(({ key }) => (savedProgress.get(key)?.wakeAt ?? now) <= now);
  const keys = tasks.map(({ key }) => key);
  return [...due, ...forgetOthers({ savedProgress }, keys, "It is no longer leaving")];
}

/** What was seen of another object, or of another placement, is no evidence. */
function absenceOf({ installation, leaves }: Stray, progress: unknown): Absence | undefined {
  const absence = Absence.safeParse(progress).data;
  return absence?.uid === installation.metadata.uid && absence.from === leaves?.selection.key ? absence : undefined;
}

function describeLeaving({ leaves }: Stray): string {
  return leaves
    ? `Placement ${leaves.selection.key} no longer selects its cluster. It follows another once two live reads agree.`
    : "No placement selects its cluster. It is uninstalled once two live reads agree.";
}
