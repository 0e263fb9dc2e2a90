import { type Holder, Queue } from "../queues/queue.ts";
import type { Strategy } from "../settings.ts";
import type { QuotaNode } from "../tree/node.ts";
import { compareShares, type Share, shareOf } from "../tree/share.ts";
import {
  branchOf,
  type Contest,
  candidatesIn,
  cheapestFirst,
  leavingFirst,
  queuesBelow,
  remove,
  restore,
  sortLeavingFirst,
  fillBack,
  type Victim,
} from "./candidates.ts";

/** Each queue's candidates, the next one last. */
type Pool = Map<Queue, Holder[]>;

const MAX_SEARCHES = 4;

/**
 * Victims from those who borrow most. None unless they would make room.
 *
 * A victim from the preemptor's own branch lowers its share. If that one is then spared, the others may no longer be
 * fair, and could preempt the preemptor in turn. So they are checked again, and the search is repeated without it.
 */
export function fairVictims(contest: Contest, strategies: readonly Strategy[]): Victim[] {
  const { queue, request } = contest;
  const spared = new Set<Holder>();
  const spares = (holder: Holder) => spared.has(holder) || contest.spares?.(holder) === true;
  for (let left = MAX_SEARCHES; left > 0; left--) {
    const taken = takeUntilRoom({ ...contest, spares }, strategies);
    const needed = fillBack(taken, () => queue.fits(request));
    if (needed.length === taken.length) return needed;
    const justified = justify(needed, contest, strategies);
    if (justified) return justified;
    for (const victim of taken) if (!needed.includes(victim)) spared.add(victim.holder);
  }
  return [];
}

/** Leaves the victims' quota refunded. */
function takeUntilRoom(contest: Contest, strategies: readonly Strategy[]): Victim[] {
  const { queue, request } = contest;
  const victims: Victim[] = [];
  queue.charge(request);
  for (const victim of offers(contest, strategies)) {
    remove([victim]);
    victims.push(victim);
    queue.refund(request);
    if (queue.fits(request)) return victims;
    queue.charge(request);
  }
  queue.refund(request);
  restore(victims);
  return [];
}

/** The victims with their reasons, if each is fair when only these are evicted. The nearest go first, as they help most. */
function justify(victims: readonly Victim[], contest: Contest, strategies: readonly Strategy[]): Victim[] | undefined {
  const { queue, request } = contest;
  const distance = ({ holder }: Victim) => branchOf(queue, holder.queue).length;
  const justified: Victim[] = [];
  queue.charge(request);
  for (const { holder } of victims.toSorted((a, b) => distance(a) - distance(b))) {
    const reason = strategies.map((strategy) => reasonToTake(holder, strategy, contest)).find(Boolean);
    if (!reason) break;
    justified.push({ holder, reason });
    holder.queue.refund(holder.usage);
  }
  queue.refund(request);
  restore(justified);
  return justified.length === victims.length ? justified : undefined;
}

/** Yields one victim at a time. It expects the request to be charged, and each victim removed before the next. */
function* offers(contest: Contest, [first, second]: readonly Strategy[]): Generator<Victim, void> {
  const pool = poolFor(contest);
  while (first && (yield* sweep(pool, first, contest)));
  for (let target; second && (target = descend(contest.queue.root, pool, contest)); ) {
    pool.delete(target.queue);
    if (isFair(target, second, contest)) yield { holder: target, reason: "InCohortFairSharing" };
  }
}

/**
 * Offers each candidate to the strategy once, and leaves the refused in the pool. Says whether they deserve another
 * look, because a later victim came from the preemptor's own branch and so lowered its share.
 */
function* sweep(pool: Pool, strategy: Strategy, contest: Contest): Generator<Victim, boolean> {
  const { root, path } = contest.queue;
  const refused: Holder[] = [];
  let hasShareFallen = false;
  for (let target; (target = descend(root, pool, contest)); ) {
    const candidates = pool.get(target.queue) ?? [];
    for (let holder = candidates.pop(); holder; holder = candidates.pop()) {
      const reason = reasonToTake(holder, strategy, contest);
      if (reason) {
        hasShareFallen ||= refused.length > 0 && holder.queue.path.at(-2) === path.at(-2);
        yield { holder, reason };
        break;
      }
      refused.push(holder);
    }
  }
  for (const holder of refused.reverse()) pool.get(holder.queue)?.push(holder);
  return hasShareFallen;
}

function poolFor(contest: Contest): Pool {
  const { queue, contested } = contest;
  const mayReclaim = queue.spec.preemption.reclaimWithinCohort !== "Never";
  const queues = queuesBelow(queue.root, (node) => mayReclaim || queue.path.includes(node));
  return new Map(
    queues
      .filter((other) => other === queue || other.borrowsIn(contested))
      .map((other) => [other, sortLeavingFirst(candidatesIn(other, contest), (one) => one, cheapestFirst).reverse()]),
  );
}

/** The next candidate of the queue that is reached by always turning to the highest share. */
function descend(node: QuotaNode, pool: Pool, contest: Contest): Holder | undefined {
  if (node instanceof Queue) return pool.get(node)?.at(-1);
  let best: Branch | undefined;
  for (const child of node.children) {
    const next = descend(child, pool, contest);
    const branch = next && { child, next, share: shareOf(child) };
    if (!branch || !(branch.share.borrows || contest.queue.path.includes(child))) continue;
    if (!best || compareBranches(branch, best, contest.queue) < 0) best = branch;
  }
  return best?.next;
}

interface Branch {
  child: QuotaNode;
  next: Holder;
  share: Share;
}

function compareBranches(a: Branch, b: Branch, own: Queue): number {
  return (
    compareShares(b.share, a.share) ||
    Number(a.child instanceof Queue) - Number(b.child instanceof Queue) ||
    leavingFirst(a.next, b.next) ||
    Number(a.child === own) - Number(b.child === own) ||
    cheapestFirst(a.next, b.next)
  );
}

function reasonToTake(holder: Holder, strategy: Strategy, contest: Contest): Victim["reason"] | undefined {
  if (holder.queue === contest.queue) return "InClusterQueue";
  if (!contest.queue.borrowsIn(contest.contested)) return "InCohortReclamation";
  return isFair(holder, strategy, contest) ? "InCohortFairSharing" : undefined;
}

/** Compares the two nodes just below the common ancestor. */
function isFair({ queue: target, usage }: Holder, strategy: Strategy, { queue }: Contest): boolean {
  const shareBelowAncestor = (of: Queue, other: Queue) => shareOf(branchOf(of, other).at(-1) ?? of);
  const own = shareBelowAncestor(queue, target);
  if (strategy === "LessThanInitialShare") return compareShares(own, shareBelowAncestor(target, queue)) < 0;
  target.refund(usage);
  const final = shareBelowAncestor(target, queue);
  target.charge(usage);
  return compareShares(own, final) <= 0;
}
