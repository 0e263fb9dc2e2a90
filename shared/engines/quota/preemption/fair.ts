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
  spareNeedless,
  type Victim,
} from "./candidates.ts";

/** Each queue's candidates, the next one last. */
type Pool = Map<Queue, Holder[]>;

/** Victims from those who borrow most. None unless they would make room. */
export function fairVictims(contest: Contest, strategies: readonly Strategy[]): Victim[] {
  const { queue, request } = contest;
  const victims: Victim[] = [];
  let isEnough = false;

  queue.charge(request);
  for (const victim of offers(contest, strategies)) {
    remove([victim]);
    victims.push(victim);
    queue.refund(request);
    isEnough = queue.fits(request);
    queue.charge(request);
    if (isEnough) break;
  }
  queue.refund(request);

  if (isEnough) return spareNeedless(victims, () => queue.fits(request));
  restore(victims);
  return [];
}

/** Yields one victim at a time. It expects the request to be charged, and each victim removed before the next. */
function* offers(contest: Contest, [first, second]: readonly Strategy[]): Generator<Victim, void> {
  const pool = poolFor(contest);
  const refused: Pool = new Map();
  for (let target; first && (target = descend(contest.queue.root, pool, contest)); ) {
    const candidates = pool.get(target.queue) ?? [];
    for (let holder = candidates.pop(); holder; holder = candidates.pop()) {
      const reason = reasonToTake(holder, first, contest);
      if (reason) {
        yield { holder, reason };
        break;
      }
      if (!refused.has(holder.queue)) refused.set(holder.queue, [holder]);
    }
  }
  for (let target; second && (target = descend(contest.queue.root, refused, contest)); ) {
    refused.delete(target.queue);
    if (isFair(target, second, contest)) yield { holder: target, reason: "InCohortFairSharing" };
  }
}

function poolFor(contest: Contest): Pool {
  const { queue, contested } = contest;
  const mayReclaim = queue.spec.preemption.reclaimWithinCohort !== "Never";
  const queues = queuesBelow(queue.root, (node) => mayReclaim || queue.path.includes(node));
  return new Map(
    queues
      .filter((other) => other === queue || other.borrowsIn(contested))
      .map((other) => [other, candidatesIn(other, contest).sort((a, b) => leavingFirst(b, a) || cheapestFirst(b, a))]),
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
