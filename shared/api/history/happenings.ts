import { MAYBE_WANTED, WANTED } from "#contract/engine.ts";
import { openEntry, readEntries } from "#journal/entries.ts";
import type { JournalRecord, Outcome } from "#journal/records.ts";
import { sortable, type Table } from "#journal/store.ts";
import { formatTime } from "#util/time.ts";
import { SCOPE_SUBJECT } from "#runtime/watches/refresh.ts";
import { readTaskKey, targetSubject } from "#journal/names.ts";
import type { Happening } from "../routes/history.ts";

/** A later page starts this many entries early, to learn which of its claims have an outcome. */
const LOOK_BACK_ENTRIES = 300;
const PAGE_SIZE = 100;

export type Place = [seq: number, index: number];
type Told = Omit<Happening, "at" | "scope"> & { task?: string };

/** One with no happening only shows how far the search has come. */
export interface Step {
  scope: string;
  at: number;
  place: Place;
  happening?: Happening;
  /** Its subject, and the key of the task that it came from. */
  about?: string[];
}

/** One scope's history, newest first, from just before a place or from a moment. */
export async function* happeningsOf(table: Table, scope: string, since: number, from: Place | number) {
  const [lastSeq, lastIndex] = typeof from === "number" ? [Infinity, 0] : from;
  const upTo = typeof from === "number" ? undefined : sortable(lastSeq + LOOK_BACK_ENTRIES);
  let until = typeof from === "number" ? from : Infinity;
  const answered = new Set<string>();
  for await (const stored of readEntries(table, scope, { newestFirst: true, upTo, pageSize: PAGE_SIZE })) {
    const { seq, at, records } = openEntry(stored);
    if (at < since) return;
    const told = records
      .toReversed()
      .flatMap((record) => tell(record, answered))
      .flatMap((story, index) => (story ? { story, index } : []));
    if (seq > lastSeq || at > until) continue;
    // Writers' clocks differ, so an earlier entry may have a later time.
    until = Infinity;
    for (const { story, index } of told.filter(({ index }) => seq < lastSeq || index > lastIndex)) {
      const { task, ...rest } = story;
      const happening = { at: formatTime(at), scope, ...rest };
      yield {
        scope,
        at,
        place: [seq, index],
        happening,
        about: [rest.subject, ...(task ? [readTaskKey(task)] : [])],
      } satisfies Step;
    }
    if (told.length === 0) yield { scope, at, place: [seq, 0] } satisfies Step;
  }
}

/**
 * Sees the records newest first, so an outcome comes before its claim. A claim that has one keeps its place, or an
 * outcome that came between two pages would move the others.
 */
function tell(record: JournalRecord, answered: Set<string>): (Told | undefined)[] {
  switch (record.type) {
    case "outcome":
      answered.add(`${record.subject} ${record.reason}`);
      return tellOutcome(record);
    case "claim": {
      const { subject, reason } = record;
      if (answered.delete(`${subject} ${reason}`)) return [undefined];
      return [{ subject, type: "decision", reason, outcome: "unknown" }];
    }
    case "note":
      return [tellNote(record)];
    case "note-cleared":
      return tellEnd(record);
    case "task": {
      const { key: task, notes = [], noted = [], cleared = [] } = record;
      const begun = noted.flatMap((index) => notes[index] ?? []).map(tellNote);
      return [...begun, ...cleared.flatMap(tellEnd)].map((told) => ({ ...told, task }));
    }
    case "mode": {
      const { mode, by } = record;
      return [{ subject: SCOPE_SUBJECT, type: "mode", reason: `Set the mode to ${mode}`, mode, by }];
    }
    default:
      return [];
  }
}

/** A task or a list that went well is no decision: its writes, if any, have their own outcomes. */
function tellOutcome({ subject, reason, status, failure, task }: Outcome): Told[] {
  if (status === undefined && failure === undefined) return [];
  const outcome = failure === undefined ? "done" : status === 0 ? "unknown" : "failed";
  const own = targetSubject(subject);
  return [{ subject: own, type: "decision", reason, outcome, message: failure, task }];
}

function tellNote({ subject, reason, message }: { subject: string; reason: string; message: string }): Told {
  if (reason === WANTED) return { subject, type: "decision", reason: message, outcome: "wanted" };
  if (reason === MAYBE_WANTED) {
    return { subject, type: "decision", reason: message, outcome: "wanted", message: "This is approximate" };
  }
  return { subject, type: "wait", reason, message };
}

function tellEnd({ subject, reason }: { subject: string; reason: string }): Told[] {
  return reason === WANTED || reason === MAYBE_WANTED ? [] : [{ subject, type: "wait-ended", reason }];
}
