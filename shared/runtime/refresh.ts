import type { Facts, Note, Refusal, Watch } from "#engine";
import { readRunningWatches } from "#journal/heartbeat.ts";
import type { JournalRecord } from "#journal/records.ts";
import { noteKey, type WatchState } from "#journal/snapshot.ts";
import { publishSummary } from "#journal/summary.ts";
import { earliest, nextAttemptAt } from "./backoff.ts";
import { relist } from "./relist.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scopes.ts";
import { factsOf } from "./view.ts";
import { publishedForm, watchId } from "./watches.ts";

export const SCOPE_SUBJECT = "Scope";
const LIST_FAILED = "ListFailed";

const UNWATCHED_RELIST_MS = 1000;
const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;

/** Either the watches, each wholly listed, or why the scope cannot decide yet. */
export type Refreshed = { wakeAt?: number } & ({ watches: Watch[] } | { waiting: Note | undefined });

/** Brings the snapshot's watches in line with the engine's wishes, and lists those that need it. */
export async function refresh(run: Run): Promise<Refreshed> {
  const now = run.ports.clock.now();
  const watches = wantedWatches(run);
  await declare(run, watches);
  if (watches.some((watch) => isAwaitingBridge(run, watch) || needsList(run, watch, now))) {
    run.runningWatches = await readRunningWatches(run.ports, run.scope.cluster);
  }

  const stale = watches.filter((watch) => needsList(run, watch, now));
  const allowedAt = nextAttemptAt(run.journal.snapshot.attempts.get(SCOPE_SUBJECT));
  if (stale.length > 0 && allowedAt > now) {
    const waiting = run.journal.snapshot.notes.get(noteKey({ subject: SCOPE_SUBJECT, reason: LIST_FAILED }));
    return { waiting, wakeAt: allowedAt };
  }
  const [refused] = await relist(run, stale);
  if (refused) return listFailed(run, ...refused);

  const isWhole = wantedWatches(run).every((watch) => stateOf(run, watch)?.list?.closed);
  if (!isWhole) return { waiting: undefined, wakeAt: now };

  const wakeAt = earliest(...watches.map((watch) => (stateOf(run, watch)?.gap ? now : pollAt(run, watch))));
  const waiting = notServedNote(run.scope, factsOf(run.journal.snapshot), watches);
  return waiting ? { waiting, wakeAt } : { watches, wakeAt };
}

function wantedWatches({ scope, journal }: Run): Watch[] {
  return scope.engine.watches(factsOf(journal.snapshot));
}

function stateOf({ journal }: Run, watch: Watch): WatchState | undefined {
  return journal.snapshot.watches.get(watchId(watch));
}

/** Journals the watches, then publishes them, both before any list: from then on ingest keeps their events. */
async function declare(run: Run, watches: Watch[]): Promise<void> {
  const { journal, ports, scope, summary } = run;
  const ids = watches.map(watchId);
  const records: JournalRecord[] = [];
  if (ids.join() !== [...journal.snapshot.watches.keys()].join()) records.push({ type: "watches", watches: ids });
  // Ingest has been dropping the events of any watch that the summary lacks.
  const published = new Set(summary?.watches.map(({ id }) => id));
  for (const watch of ids) if (!published.has(watch)) records.push({ type: "gap", watch });

  await journal.append(records);
  const next = { watches: watches.map(publishedForm), engine: summary?.engine };
  run.summary = await publishSummary(ports.table, scope.id, summary, next);
}

function needsList(run: Run, watch: Watch, now: number): boolean {
  const state = stateOf(run, watch);
  return !state?.list?.closed || state.gap !== undefined || (pollAt(run, watch) ?? Infinity) <= now;
}

/** A bridge hears of a new watch only with its next heartbeat. Until then, lists stand in for the events. */
function pollAt(run: Run, watch: Watch): number | undefined {
  const list = stateOf(run, watch)?.list;
  return list && isAwaitingBridge(run, watch) ? list.at + UNWATCHED_RELIST_MS : undefined;
}

function isAwaitingBridge(run: Run, watch: Watch): boolean {
  return run.runningWatches?.has(watchId(watch)) === false && stateOf(run, watch)?.list?.served !== false;
}

async function listFailed({ ports, journal, scope }: Run, { resource }: Watch, refusal: Refusal): Promise<Refreshed> {
  const { message: failure, retryAfterMs } = refusal;
  // Any event tries again, since it suggests that the cluster is back, unless the server has asked for a pause.
  if (retryAfterMs)
    await journal.append([
      { type: "outcome", subject: SCOPE_SUBJECT, hash: "", reason: "List", failure, retryAfterMs },
    ]);
  const waiting = {
    subject: SCOPE_SUBJECT,
    reason: LIST_FAILED,
    message:
      `Cannot list ${resource.plural} in cluster ${scope.cluster} (${failure}). ` +
      "Tender keeps trying; check that the API server is reachable and that these credentials may list them.",
  };
  const now = ports.clock.now();
  const failingFor = now - (journal.snapshot.notes.get(noteKey(waiting))?.since ?? now);
  return { waiting, wakeAt: now + Math.min(MAX_RETRY_MS, Math.max(retryAfterMs ?? MIN_RETRY_MS, failingFor / 4)) };
}

export function notServedNote(scope: Scope, facts: Facts, watches: Watch[]): Note | undefined {
  const missing = watches.filter((watch) => !watch.optional && !facts.isServed(watch));
  if (missing.length === 0) return undefined;
  const kinds = missing.map(({ resource }) => `${resource.kind} (${resource.apiVersion})`).join(", ");
  return {
    subject: SCOPE_SUBJECT,
    reason: "KindsNotServed",
    message: `Cluster ${scope.cluster} does not serve ${kinds}. Install their CRDs, and the ${scope.engine.name} engine starts by itself.`,
  };
}
