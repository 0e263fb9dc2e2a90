import type { Decision, Note, View } from "#contract/engine.ts";
import { describeObject, describeRef, refOf } from "#kube/object.ts";
import { forgetOthers } from "#toolkit/tasks.ts";
import { earliest, REPAIR_PAUSE_MS } from "#toolkit/timing.ts";
import { decideAbandoned } from "./abandoned.ts";
import { cachedIn, nextReconcile } from "./due.ts";
import { APPLIED_WORKS, WORKS } from "./names.ts";
import { readProgress } from "./progress.ts";
import { runTask } from "./reconcile/reconcile.ts";
import { readWatches } from "./watches.ts";

/** One task for each Work that is due for a reconcile. Tasks make every write, since each depends on a cluster's answer. */
export function decide(view: View): Decision {
  const watches = readWatches(view);
  const cachedOf = cachedIn(view, watches);
  const keys: string[] = [];
  const decision: Decision = { writes: [], tasks: [], notes: [] };

  for (const { metadata } of view.all(watches.works)) {
    const target = refOf(WORKS, metadata);
    const key = describeRef(target);
    keys.push(key);
    const { progress: left, wakeAt } = view.savedProgress.get(key) ?? {};
    const progress = readProgress(left);
    const cached = cachedOf(metadata);
    const next = nextReconcile({ progress, cached, wakeAt }, view.now);
    if (next.due)
      decision.tasks.push({ target, key, ...next.due, run: (io) => runTask(io, metadata, progress, cached) });
    if (next.contested.length > 0) decision.notes.push(contestedNote(key, next.contested));
    decision.wakeAt = earliest([decision.wakeAt, next.wakeAt]);
  }

  const names = new Set(view.all(watches.works).map(({ metadata }) => metadata.name));
  for (const appliedWork of view.all(watches.appliedWorks)) {
    if (names.has(appliedWork.metadata.name)) continue;
    keys.push(describeObject(APPLIED_WORKS, appliedWork.metadata));
    const { tasks, notes } = decideAbandoned(view, appliedWork);
    decision.tasks.push(...tasks);
    decision.notes.push(...notes);
  }
  return { ...decision, tasks: [...decision.tasks, ...forgetOthers(view, keys, "Forget a Work that is gone")] };
}

function contestedNote(subject: string, kinds: string[]): Note {
  const message =
    `Something keeps changing its ${kinds.join(" and ")}, so Tender repairs each at most every ${REPAIR_PAUSE_MS / 1000} s. ` +
    "Stop the other writer, or take the field out of the manifest.";
  return { subject, reason: "Contested", message };
}
