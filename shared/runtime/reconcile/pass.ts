import type { Note } from "#contract/engine.ts";
import { publishSummary } from "#journal/summary.ts";
import { earliest } from "#toolkit/timing.ts";
import { Dispatch } from "#runtime/writes/dispatch.ts";
import { followRegisteredMode, modeInForce } from "#runtime/mode.ts";
import { blindNote, ERROR_REASONS, journalNotes, unreadableNotes } from "./notes.ts";
import { KINDS_NOT_SERVED, refresh, SCOPE_SUBJECT } from "#runtime/watches/refresh.ts";
import type { ReconcileRun } from "./run.ts";
import { nextTaskAt } from "#runtime/tasks/tasks.ts";
import { factsOf, viewOf } from "./view.ts";
import { publishedForm } from "#runtime/watches/watches.ts";
import { followSummary } from "#runtime/webhooks/follow-summary.ts";

export interface PassResult {
  /** The snapshot revision that the pass acted on. Another one calls for another pass. */
  revision: string;
  wakeAt?: number;
}

/** Relists what has a gap, decides, and starts the fences, claims, writes and tasks that follow. */
export async function pass(run: ReconcileRun): Promise<PassResult> {
  const { journal, ports, scope } = run;
  const confirmAt = await followRegisteredMode(run);
  const refreshed = await refresh(run);
  const { revision, claimEpoch } = journal.snapshot;
  const { mode } = modeInForce(run.registeredMode, journal.snapshot.mode);

  if (!("watches" in refreshed) || mode === "paused") {
    // The last decision's notes stand until there is another.
    const kept = [...journal.snapshot.notes.values()].filter(({ subject }) => subject !== SCOPE_SUBJECT);
    const waiting = "waiting" in refreshed ? refreshed.waiting : undefined;
    const retryAt =
      waiting?.reason === KINDS_NOT_SERVED && mode === "active" ? await writeWhileUnserved(run, claimEpoch) : undefined;
    await recordNotes(run, waiting ? [...kept, waiting] : kept);
    return { revision, wakeAt: earliest([refreshed.wakeAt, confirmAt, retryAt]) };
  }

  const { watches } = refreshed;
  const now = ports.clock.now();
  const dispatch = new Dispatch(run, watches, mode);
  const { isBackingOff } = dispatch;
  const view = viewOf(journal.snapshot, scope, {
    now,
    settings: run.controller.settings,
    isBackingOff,
    isObserving: mode !== "active",
  });
  const decision = run.controller.decide(view);
  const unreadable = watches.flatMap((watch) => unreadableNotes(journal.snapshot, view, watch));
  const summary = { watches: watches.map(publishedForm), engine: decision.summary };
  const previous = run.summary;
  run.summary = await publishSummary(ports.table, scope.id, previous, summary);
  await followSummary(run, previous);

  await dispatch.start(decision, claimEpoch);
  const blind = watches.flatMap((watch) => blindNote(journal.snapshot, watch));
  await recordNotes(run, decision.notes.concat(dispatch.notes, unreadable, blind));
  ports.log.debug("Decided", { scope: scope.id, mode, writes: decision.writes.length, tasks: decision.tasks.length });
  const wakeAt = earliest([
    refreshed.wakeAt,
    confirmAt,
    decision.wakeAt,
    dispatch.wakeAt,
    nextTaskAt(journal.snapshot, now),
  ]);
  return { revision, wakeAt };
}

/** Answers with when to try again, if a write is backing off. */
async function writeWhileUnserved(run: ReconcileRun, claimEpoch: string): Promise<number | undefined> {
  const { controller } = run;
  const facts = factsOf(run.journal.snapshot, run.scope);
  const writes = controller.whileUnserved?.(facts) ?? [];
  if (writes.length === 0) return undefined;
  const dispatch = new Dispatch(run, controller.watches(facts), "active");
  await dispatch.start({ writes, tasks: [], notes: [] }, claimEpoch);
  return dispatch.wakeAt;
}

async function recordNotes({ journal, ports, scope }: ReconcileRun, notes: Note[]): Promise<void> {
  for (const record of await journalNotes(journal, notes)) {
    if (record.type !== "note" || !(record.subject === SCOPE_SUBJECT || ERROR_REASONS.has(record.reason))) continue;
    ports.log.warn(record.message, { scope: scope.id, subject: record.subject, reason: record.reason });
  }
}
