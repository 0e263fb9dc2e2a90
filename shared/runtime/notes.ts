import type { Note, Watch } from "#engine";
import type { JournalRecord } from "#journal/records.ts";
import { noteKey, type Snapshot } from "#journal/snapshot.ts";
import { objectsOf } from "./view.ts";

const MAX_MESSAGE_LENGTH = 4000;

/** The records that make the snapshot's notes equal to these. */
export function noteChanges({ notes: old }: Snapshot, notes: Note[]): JournalRecord[] {
  const next = new Map(notes.map((note) => [noteKey(note), note]));
  const records: JournalRecord[] = [];
  for (const [key, { subject, reason, message: whole }] of next) {
    const message = whole.slice(0, MAX_MESSAGE_LENGTH);
    if (old.get(key)?.message !== message) records.push({ type: "note", subject, reason, message });
  }
  for (const [key, { subject, reason }] of old) {
    if (!next.has(key)) records.push({ type: "note-cleared", subject, reason });
  }
  return records;
}

export function unreadableNotes(snapshot: Snapshot, watch: Watch): Note[] {
  const notes: Note[] = [];
  for (const [key, { problem }] of objectsOf(snapshot, watch)) {
    if (problem === undefined) continue;
    const message = `Tender cannot read it (${problem}), so it leaves it alone and keeps its last charge. Correct or delete it.`;
    notes.push({ subject: `${watch.resource.kind}/${key}`, reason: "Unreadable", message });
  }
  return notes;
}
