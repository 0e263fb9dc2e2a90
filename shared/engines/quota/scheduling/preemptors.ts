import { groupBy } from "#util/group-by.ts";
import type { Model } from "../model.ts";
import { isLeaving, preemptorOf, remove, restore, spareNeedless, type Victim } from "../preemption/candidates.ts";
import { withoutVictims } from "../preemption/victims.ts";
import type { Holder } from "../queues/queue.ts";
import { Bookings } from "./bookings.ts";
import type { Head, Line } from "./line.ts";
import { fairSequence } from "./order.ts";
import { rivalsOf } from "./rivals.ts";
import { judge, type Ruling, succeeds } from "./ruling.ts";
import type { Entry } from "./screening.ts";
import { awaitsLeftovers } from "./session.ts";

const MAX_REORDERINGS = 4;

/** A pending Workload in its line, before it is tested. */
type Waiter = Omit<Head, "ruling">;

/** The victims in one tree that still hold quota, by the uid of the pending Workload that they were evicted for. */
type Ties = ReadonlyMap<string | undefined, readonly Holder[]>;

interface Context {
  model: Model;
  ties: Ties;
  /** Those that are leaving for any other reason. */
  untied: ReadonlySet<Holder>;
}

/**
 * Shares out what is free or being released among the Workloads of one tree that have preempted before, and evicts
 * nobody. Those that it leaves out take their turn like any other. The tree ends up as it was.
 */
export function planPreemptors(lines: readonly Line[], model: Model): Head[] {
  const { waiters, ties } = findPreemptors(lines);
  if (waiters.length === 0) return [];
  const untied = new Set(lines.flatMap(({ queue }) => queue.holders.filter(isLeaving)));
  for (const holder of [...ties.values()].flat()) untied.delete(holder);
  const context = { model, ties, untied };
  const heads = waiters.flatMap((waiter) => makeDo(waiter, new Bookings(), context) ?? []);

  // Nobody was evicted for these, so they are the first to lose their place.
  const isFollower = ({ entry, draft }: Head) => awaitsLeftovers(draft) && !ties.has(uidOf(entry));
  const [followers, preemptors] = [heads.filter(isFollower), heads.filter((head) => !isFollower(head))];
  const rivals = rivalsOf(preemptors, lines, model, (look) => tryOrder(preemptors, context, look));
  const arranged = arrange(inOrder(preemptors, rivals, context), context);
  const others = followers.filter(({ entry }) => !arranged.some((head) => head.entry === entry));
  const planned = others.length > 0 ? tryOrder([...arranged, ...others], context) : arranged;

  // Under StrictFIFO, quota kept for one that cannot pass the Workload ahead of it would lie idle.
  const served = new Set(planned.map(({ entry }) => entry));
  const gaps = waiters.filter(({ entry, queue }) => queue.isStrict && !served.has(entry));
  const isBehindGap = ({ line, entry }: Head) =>
    gaps.some((gap) => gap.line === line && line.entries.indexOf(gap.entry) < line.entries.indexOf(entry));
  const reachable = planned.filter((head) => !isBehindGap(head));
  return reachable.length === planned.length ? planned : tryOrder(reachable, context);
}

/** The victims' word counts too, since an eviction is written before its preemptor is told to wait. */
function findPreemptors(lines: readonly Line[]): { waiters: Waiter[]; ties: Ties } {
  const victims = lines.flatMap(({ queue }) => queue.holders.filter(({ draft }) => draft.is("Preempted")));
  const named = groupBy(victims.filter(isLeaving), ({ draft }) => preemptorOf(draft));
  const waits = (entry: Entry) => !entry.isStalled && (entry.awaitsVictims || named.has(uidOf(entry)));
  const waiters = lines.flatMap((line) => {
    const { queue, entries } = line;
    const end = entries.findIndex((entry) => !waits(entry));
    const first = end < 0 ? entries : entries.slice(0, end);
    const found = queue.isStrict || named.size === 0 ? first : entries.filter(waits);
    return found.map((entry) => ({ entry, draft: entry.draft, queue, line }));
  });
  const uids = new Set(waiters.map(({ entry }) => uidOf(entry)));
  return { waiters, ties: new Map([...named].filter(([uid]) => uid !== undefined && uids.has(uid))) };
}

/** A preemptor within its nominal quota keeps its claim. One that borrows has to compete for it. */
function inOrder(preemptors: readonly Head[], rivals: readonly Head[], { model, ties }: Context): Head[] {
  // Those whose victims have stopped come first, and those that count on another's victims last.
  const rank = ({ entry, queue, ruling }: Head) => {
    // Under StrictFIFO the others wait for the first anyway, so it takes whatever is free.
    if (ruling.victims.length === 0 && queue.isStrict) return 0;
    if (ties.has(uidOf(entry))) return 1;
    return ruling.victims.length === 0 ? 0 : 2;
  };
  const sorted = preemptors.toSorted(
    (a, b) => rank(a) - rank(b) || a.draft.since("QuotaReserved") - b.draft.since("QuotaReserved"),
  );
  const owners = sorted.filter(({ ruling }) => ruling.borrowLevel === 0);
  const borrowers = sorted.filter(({ ruling }) => ruling.borrowLevel > 0);
  if (!model.settings.fairSharing) return [...owners, ...rivals, ...borrowers];

  const byShare = withoutVictims(asVictims([...ties.values()].flat()), () => fairSequence([...borrowers, ...rivals]));
  return [...owners, ...byShare.slice(0, byShare.findLastIndex((head) => !rivals.includes(head)) + 1)];
}

/**
 * One that can use several flavors or sizes may take what was released for another, which would then evict again. So
 * those that find no room are tried first, and that order stands if it serves more and drops nobody.
 */
function arrange(heads: readonly Head[], context: Context): Head[] {
  let best = tryOrder(heads, context);
  let [order, latest] = [heads, best];
  for (let left = MAX_REORDERINGS; left > 0 && best.length < heads.length; left--) {
    order = [...missingFrom(latest, order), ...latest];
    latest = tryOrder(order, context);
    if (latest.length > best.length && missingFrom(latest, best).length === 0) best = latest;
  }
  return best;
}

function missingFrom(served: readonly Head[], heads: readonly Head[]): Head[] {
  const entries = new Set(served.map(({ entry }) => entry));
  return heads.filter(({ entry }) => !entries.has(entry));
}

/** Those that find room in this order. `look` sees the tree with their bookings. */
function tryOrder(waiters: readonly Waiter[], context: Context, look?: (bookings: Bookings) => void): Head[] {
  const bookings = new Bookings();
  const served = waiters.flatMap((waiter) => {
    const head = makeDo(waiter, bookings, context);
    if (head) bookings.book(head.draft, head.queue, head.ruling);
    return head ?? [];
  });
  look?.(bookings);
  bookings.cancel();
  return served;
}

/** Finds room with no further eviction: among its own victims if it can, and else in what other victims leave over. */
function makeDo(waiter: Waiter, bookings: Bookings, { model, ties, untied }: Context): Head | undefined {
  const { entry, draft, queue } = waiter;
  const { podSets } = entry.demand;
  const own = ties.get(uidOf(entry)) ?? [];
  const spares = (holder: Holder) => !untied.has(holder) && !own.includes(holder);

  // The policies are not asked again: once one victim has gone, they may no longer allow the rest.
  const without = (holders: readonly Holder[]): Ruling => {
    const victims = asVictims(holders.filter((holder) => !bookings.isGone(holder)));
    remove(victims);
    const ruling = judge({ draft, queue, model, spares: () => true }, podSets);
    if (succeeds(ruling)) return { ...ruling, victims: spareNeedless(victims, () => queue.fits(ruling.usage)) };
    restore(victims);
    return ruling;
  };
  const larger = (best: Ruling, attempt: () => Ruling) => {
    if (podsIn(best) === podCount(podSets)) return best;
    const next = attempt();
    return podsIn(next) > podsIn(best) ? next : best;
  };

  let ruling = larger(judge({ draft, queue, model, bookings, spares }, podSets), () => without(own));
  // It does not grow at another's cost, unless its own victims would have been evicted in vain.
  if (!succeeds(ruling) || (own.length > 0 && ruling.victims.length === 0)) {
    ruling = larger(ruling, () => without([...ties.values()].flat()));
  }
  return succeeds(ruling) ? { ...waiter, ruling } : undefined;
}

/** Below any size for a ruling that fails. */
function podsIn(ruling: Ruling): number {
  return succeeds(ruling) ? podCount(ruling.podSets) : -1;
}

/** They are evicted already, so the reason is never written. */
function asVictims(holders: readonly Holder[]): Victim[] {
  return holders.map((holder) => ({ holder, reason: "InClusterQueue" }));
}

function podCount(podSets: readonly { count?: number }[]): number {
  return podSets.reduce((sum, { count = 0 }) => sum + count, 0);
}

function uidOf({ draft }: Entry): string {
  return draft.workload.metadata.uid;
}
