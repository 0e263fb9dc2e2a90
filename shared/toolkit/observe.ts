import { MAYBE_WANTED, type Note, WANTED, type Write } from "#contract/engine.ts";
import { describeObject } from "#kube/object.ts";

// In `observe` mode no write is sent. Each becomes a note that says what Tender would have done.

/** The notes of one task share a journal entry with its saved progress. */
export const MAX_WITHHELD = 50;

/** Thrown in place of a write. A task that catches it can go on, and the runtime ends any other there. */
export class WithheldWrite extends Error {
  readonly note: Note;

  constructor({ resource, target, reason }: Write, isApproximate = false) {
    super(reason);
    this.note = withheldNote(describeObject(resource, target), reason, isApproximate);
  }
}

export function withheldNote(subject: string, message: string, isApproximate = false): Note {
  return { subject, reason: isApproximate ? MAYBE_WANTED : WANTED, message };
}
