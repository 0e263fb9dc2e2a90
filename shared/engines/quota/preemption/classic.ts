import { max, type Usage } from "../amounts.ts";
import type { Holder } from "../queues/queue.ts";
import { localAvailable } from "../tree/account.ts";
import type { QuotaNode } from "../tree/node.ts";
import {
  branchOf,
  type Contest,
  candidatesIn,
  cheapestFirst,
  queuesBelow,
  remove,
  restore,
  sortLeavingFirst,
  fillBack,
  type Victim,
} from "./candidates.ts";

/** In the order of eviction: borrowers of quota that the preemptor's branch owns, other borrowers, its own queue. */
const Rank = { owed: 0, borrower: 1, own: 2 } as const;

interface Candidate extends Victim {
  rank: (typeof Rank)[keyof typeof Rank];
}

/** Victims by priority and by who owns the quota. None unless they would make room. */
export function classicVictims(contest: Contest): Victim[] {
  const own = candidatesIn(contest.queue, contest).map(
    (holder): Candidate => ({ holder, rank: Rank.own, reason: "InClusterQueue" }),
  );
  const candidates = sortLeavingFirst(
    [...borrowers(contest), ...own],
    ({ holder }) => holder,
    (a, b) => a.rank - b.rank || cheapestFirst(a.holder, b.holder),
  );
  for (const mayBorrow of passesFor(contest, candidates)) {
    const victims = runPass(contest, candidates, mayBorrow);
    if (victims.length > 0) return victims;
  }
  return [];
}

function borrowers(contest: Contest): Candidate[] {
  const { queue, contested } = contest;
  if (queue.spec.preemption.reclaimWithinCohort === "Never") return [];
  let rest = contest.request;
  let isOwed = false;
  return queue.path.flatMap((node) => {
    isOwed ||= !node.wouldBorrow(rest);
    rest = beyondKept(node, rest);
    const siblings = node.parent?.children.filter((sibling) => sibling !== node) ?? [];
    return siblings
      .flatMap((sibling) => queuesBelow(sibling, (below) => below.borrowsIn(contested)))
      .flatMap((other) => candidatesIn(other, contest))
      .map((holder) => classify(holder, isOwed, contest));
  });
}

function beyondKept(node: QuotaNode, request: Usage): Usage {
  return new Map([...request].map(([key, amount]) => [key, max(0n, amount - localAvailable(node.account(key)))]));
}

function classify(holder: Holder, isOwed: boolean, { desired, queue }: Contest): Candidate {
  if (isOwed) return { holder, rank: Rank.owed, reason: "InCohortReclamation" };
  const { policy, maxPriorityThreshold = Infinity } = queue.spec.preemption.borrowWithinCohort;
  const { priority } = holder.desired;
  const yields = policy === "LowerPriority" && priority < desired.priority && priority <= maxPriorityThreshold;
  return { holder, rank: Rank.borrower, reason: yields ? "InCohortReclaimWhileBorrowing" : "InCohortReclamation" };
}

/** For each attempt, whether the preemptor may end up borrowing. */
function passesFor({ queue, contested }: Contest, candidates: readonly Candidate[]): boolean[] {
  const shunsBorrowing = queue.spec.preemption.borrowWithinCohort.policy === "Never";
  const isAtNominal = contested.some((key) => queue.account(key).usage >= queue.account(key).nominal);
  if (candidates.every(({ rank }) => rank === Rank.own) || (shunsBorrowing && isAtNominal)) return [true];
  return shunsBorrowing && !candidates.some(({ rank }) => rank === Rank.owed) ? [false, true] : [true, false];
}

function runPass(contest: Contest, candidates: readonly Candidate[], mayBorrow: boolean): Victim[] {
  const { queue, request } = contest;
  const fits = () => queue.fits(request) && (mayBorrow || !queue.wouldBorrow(request));
  const victims: Victim[] = [];
  for (const candidate of candidates) {
    if (!isEligible(candidate, contest, mayBorrow)) continue;
    remove([candidate]);
    victims.push(candidate);
    if (fits()) return fillBack(victims, fits);
  }
  restore(victims);
  return [];
}

/** Asked as victims are removed, since a queue that has stopped borrowing yields no more. */
function isEligible({ holder, rank, reason }: Candidate, { queue, contested }: Contest, mayBorrow: boolean): boolean {
  if (mayBorrow && rank === Rank.borrower && reason === "InCohortReclamation") return false;
  return branchOf(holder.queue, queue).every((node) => node.borrowsIn(contested));
}
