import fc from "fast-check";
import { expect, test } from "vitest";
import { fold } from "#journal/fold.ts";
import { emptySnapshot } from "#journal/snapshot.ts";
import { journalNotes } from "#runtime/reconcile/notes.ts";

const NOTES = "abcdefgh"
  .split("")
  .map((subject) => ["one", "two"].map((message) => ({ subject, reason: "Waits", message })));
const decisions = fc
  .tuple(fc.oneof(fc.subarray(NOTES), fc.shuffledSubarray(NOTES)), fc.func(fc.nat(1)))
  .map(([subjects, pick]) => subjects.map((wordings) => wordings[pick(wordings[0].subject)]));
const texts = (notes) =>
  [...notes].map(({ subject, message }) => `${subject} ${message}`).sort((a, b) => a.localeCompare(b));

test("a pass journals just what makes the notes its own, whatever earlier passes and other processes left", async () => {
  const steps = fc.array(fc.tuple(decisions, fc.constantFrom("lands", "lands", "lands", "is lost", "is another's")));
  const property = fc.asyncProperty(steps, async (passes) => {
    const snapshot = emptySnapshot();
    const append = async (records) => fold(snapshot, { seq: snapshot.seq + 1, token: "", at: 0, records });
    for (const [notes, fate] of passes) {
      if (fate === "is lost") {
        await journalNotes({ snapshot, append: () => Promise.reject(new Error("throttled")) }, notes).catch(() => {});
        continue;
      }
      const needed = await journalNotes({ snapshot: { ...snapshot }, append: async () => {} }, notes);
      const records = await journalNotes({ snapshot: fate === "lands" ? snapshot : { ...snapshot }, append }, notes);
      expect(new Set(records)).toEqual(new Set(needed));
      expect(texts(snapshot.notes.values())).toEqual(texts(notes));
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});
