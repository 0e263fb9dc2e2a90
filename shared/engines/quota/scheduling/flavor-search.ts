import { type Amounts, flavorResource, formatAmount, min, type Usage } from "../amounts.ts";
import type { FlavorFungibility, ResourceGroup } from "../facts/queues.ts";
import { type Contender, hasCandidates } from "../preemption/candidates.ts";
import { findVictims, withoutVictims } from "../preemption/victims.ts";
import { type Account, available, borrowLevel, ceiling, lenderOf } from "../tree/account.ts";
import type { PodSetDemand } from "../workloads/demand.ts";
import { flavorMismatch } from "./flavor-fit.ts";

/** From best to worst. The last three cannot fit, whoever is evicted. */
export const Grade = {
  fit: 0,
  fitLater: 1,
  reclaim: 2,
  preempt: 3,
  noCandidates: 4,
  noFit: 5,
  exceeds: 6,
  skipped: 7,
} as const;
export type Grade = (typeof Grade)[keyof typeof Grade];

export interface Rating {
  grade: Grade;
  borrowLevel: number;
  /** What keeps it from fitting now. */
  texts: string[];
}

/** The resources that one pod set wants from one resource group. */
interface GroupRequest {
  group: ResourceGroup;
  podSet: PodSetDemand;
  requests: Amounts;
  /** By earlier pod sets of the same Workload. */
  taken: Usage;
}

export interface Choice extends Rating {
  flavor: string;
  /** Where the next attempt goes on, if the search stopped before the last flavor. */
  resumeAt?: number;
}

/** Tries a group's flavors in order, and picks the first that is good enough or else the best. */
export function searchFlavors(contender: Contender, request: GroupRequest, start: number): Choice {
  const policy = contender.queue.spec.flavorFungibility;
  const { flavors } = request.group;
  const texts: string[] = [];
  const none: Rating = { grade: Grade.skipped, borrowLevel: 0, texts: [] };
  let best = { flavor: "", ratings: [none], rank: none };

  for (const [index, { name: flavor }] of [...flavors.entries()].slice(start)) {
    const ratings = rateResources(contender, flavor, request);
    texts.push(...ratings.flatMap((rating) => rating.texts));
    // A flavor is as good as its worst resource.
    const rank = ratings.reduce((a, b) => (compareRatings(a, b, policy) < 0 ? b : a));
    if (stopsSearch(rank, policy)) {
      return choiceOf(flavor, ratings, texts, index + 1 < flavors.length ? index + 1 : undefined);
    }
    if (compareRatings(rank, best.rank, policy) < 0) best = { flavor, ratings, rank };
  }
  return choiceOf(best.flavor, best.ratings, texts);
}

/** Whichever resource ranked the flavor, it needs the worst grade and the highest borrow level of them all. */
function choiceOf(flavor: string, ratings: Rating[], texts: string[], resumeAt?: number): Choice {
  const { grade } = ratings.reduce((a, b) => (a.grade < b.grade ? b : a));
  const borrowLevel = Math.max(...ratings.map((rating) => rating.borrowLevel));
  return { flavor, grade, borrowLevel, texts: grade === Grade.fit ? [] : texts, resumeAt };
}

function stopsSearch({ grade, borrowLevel }: Rating, { whenCanBorrow, whenCanPreempt }: FlavorFungibility): boolean {
  if (grade >= Grade.noCandidates || grade === Grade.fitLater) return false;
  if (grade !== Grade.fit && whenCanPreempt === "TryNextFlavor") return false;
  return borrowLevel === 0 || whenCanBorrow !== "TryNextFlavor";
}

function compareRatings(a: Rating, b: Rating, { preference }: FlavorFungibility): number {
  const [byMode, byLevel] = [a.grade - b.grade, a.borrowLevel - b.borrowLevel];
  const isHopeless = a.grade >= Grade.noCandidates || b.grade >= Grade.noCandidates;
  return isHopeless || preference === "BorrowingOverPreemption" ? byMode || byLevel : byLevel || byMode;
}

function rateResources(contender: Contender, flavor: string, { podSet, requests, taken }: GroupRequest): Rating[] {
  const mismatch = flavorMismatch(flavor, podSet.placement, contender.model);
  if (mismatch) return [{ grade: Grade.skipped, borrowLevel: 0, texts: [mismatch] }];
  return [...requests].map(([resource, amount]) =>
    rateResource(contender, flavor, resource, taken.get(flavorResource(flavor, resource)) ?? 0n, amount),
  );
}

function rateResource(contender: Contender, flavor: string, resource: string, taken: bigint, amount: bigint): Rating {
  const key = flavorResource(flavor, resource);
  const account = contender.queue.account(key);
  const total = taken + amount;
  const show = (value: bigint) => formatAmount(resource, value);

  const capacity = account.listed ? ceiling(account) : 0n;
  if (total > capacity) {
    const text =
      `insufficient quota for ${resource} in flavor ${flavor}, previously considered podsets requests ` +
      `(${show(taken)}) + current podset request (${show(amount)}) > maximum capacity (${show(capacity)})`;
    return { grade: Grade.exceeds, borrowLevel: 0, texts: [text] };
  }
  const freeLater = available(account);
  const shortfall = total - min(freeLater, contender.bookings?.availableNow(account) ?? freeLater);
  if (shortfall <= 0n) return { grade: Grade.fit, borrowLevel: borrowLevel(account, total), texts: [] };

  const texts = [`insufficient unused quota for ${resource} in flavor ${flavor}, ${show(shortfall)} more needed`];
  if (!mayPreempt(contender, account, total)) return { grade: Grade.noFit, borrowLevel: 0, texts };
  if (total <= freeLater) {
    // Quota is kept only for one that would otherwise preempt.
    const grade = hasCandidates(contender, key) ? Grade.fitLater : Grade.noCandidates;
    return { grade, borrowLevel: borrowLevel(account, total), texts };
  }
  const victims = findVictims(contender, new Map([[key, total]]));
  const isReclaim = victims.every(({ holder }) => holder.queue !== contender.queue);
  const grade = victims.length === 0 ? Grade.noCandidates : isReclaim ? Grade.reclaim : Grade.preempt;
  return { grade, borrowLevel: withoutVictims(victims, () => borrowLevel(account, total)), texts };
}

function mayPreempt({ queue, model }: Contender, account: Account, total: bigint): boolean {
  const { borrowWithinCohort, reclaimWithinCohort } = queue.spec.preemption;
  return (
    total <= account.nominal ||
    lenderOf(account, total).parent !== undefined ||
    borrowWithinCohort.policy !== "Never" ||
    (model.settings.fairSharing !== undefined && reclaimWithinCohort !== "Never")
  );
}
