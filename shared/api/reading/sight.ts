import type { Sight } from "#insight";
import type { Snapshot } from "#journal/snapshot.ts";
import { groupBy } from "#kube/group-by.ts";
import { describeObject } from "#kube/object.ts";
import { nextAttemptAt } from "#runtime/backoff.ts";
import { type Scope, settingsOf } from "#runtime/scopes.ts";
import { viewOf } from "#runtime/view.ts";

export function sightOf(scope: Scope, snapshot: Snapshot, now: number): Sight {
  const isBackingOff: Sight["isBackingOff"] = (resource, name) =>
    nextAttemptAt(snapshot.attempts.get(describeObject(resource, name))) > now;
  const view = viewOf(snapshot, scope, { now, settings: settingsOf(scope), isBackingOff });
  // Of the registry's mode and the journal's, the later one holds.
  const { registeredMode } = scope;
  const isAhead = registeredMode.since <= now && registeredMode.since > (snapshot.mode?.since ?? 0);
  const { mode } = isAhead ? registeredMode : (snapshot.mode ?? registeredMode);
  return { ...view, mode, notes: notesBySubject(snapshot) };
}

function notesBySubject({ notes, tasks }: Snapshot): Sight["notes"] {
  const all = [...notes.values(), ...[...tasks.values()].flatMap((task) => task.notes ?? [])];
  return groupBy(all, ({ subject }) => subject);
}
