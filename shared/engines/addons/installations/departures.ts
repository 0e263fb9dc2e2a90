import type { Note, Task } from "#engine";
import { describeObject } from "#kube/object.ts";
import { forgetOthers } from "#toolkit/tasks.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import type { Graph, Stray } from "../rollout/graph.ts";
import { isGone } from "../rollout/selection.ts";
import { Absence, leaveTask } from "./leave.ts";

interface Departures {
  /** One for each cluster that seems to be leaving, whether it is due or not. */
  tasks: Task[];
  notes: Note[];
  /** Those whose clusters may yet turn up on another page. */
  unconfirmed: Installation[];
}

/** What to do about the installations whose clusters are missing from the decisions. */
export function departuresOf({ nodes, strays }: Graph, model: Model): Departures {
  const departures: Departures = { tasks: [], notes: [], unconfirmed: [] };
  for (const stray of strays.values()) {
    const { metadata } = stray.installation;
    if (model.unreadable.has(stray.installation)) continue;
    const subject = describeObject(model.watches.installations.resource, metadata);
    const missing = (stray.leaves ? [stray.leaves] : nodes).find(({ selection }) => isGone(selection.placement));
    if (missing) {
      const message = `It is left as it is, since it may belong to Placement ${missing.selection.key}, which is missing or being deleted.`;
      departures.notes.push({ subject, reason: "PlacementNotFound", message });
      continue;
    }
    const absence = absenceOf(stray, model.memos.get(subject)?.memo);
    departures.tasks.push(leaveTask(subject, stray, absence, model.watches));
    departures.notes.push({ subject, reason: "Leaving", message: describeLeaving(stray) });
    if (!absence?.isConfirmed) departures.unconfirmed.push(stray.installation);
  }
  return departures;
}

/** The tasks that are due, and one to clear each memo whose cluster has come back or gone. */
export function dueTasks(tasks: readonly Task[], { memos, now }: Model): Task[] {
  const due = tasks.filter(({ key }) => (memos.get(key)?.wakeAt ?? now) <= now);
  const keys = tasks.map(({ key }) => key);
  return [...due, ...forgetOthers({ memos }, keys, "It is no longer leaving")];
}

/** What was seen of another object, or of another placement, is no evidence. */
function absenceOf({ installation, leaves }: Stray, memo: unknown): Absence | undefined {
  const absence = Absence.safeParse(memo).data;
  return absence?.uid === installation.metadata.uid && absence.from === leaves?.selection.key ? absence : undefined;
}

function describeLeaving({ leaves }: Stray): string {
  return leaves
    ? `Placement ${leaves.selection.key} no longer selects its cluster. It follows another once two live reads agree.`
    : "No placement selects its cluster. It is uninstalled once two live reads agree.";
}
