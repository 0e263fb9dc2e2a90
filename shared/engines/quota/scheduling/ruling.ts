import { type Contender, isLeaving, type Victim } from "../preemption/candidates.ts";
import { findVictims } from "../preemption/victims.ts";
import type { PodSetDemand } from "../workloads/demand.ts";
import { type Assignment, assignFlavors, type Starts } from "./assignment.ts";

export interface Ruling extends Assignment {
  victims: readonly Victim[];
}

/** Whether the Workload fits, now or once victims are gone. */
export function succeeds({ result, victims }: Ruling): boolean {
  return result === "fit" || result === "fitLater" || victims.length > 0;
}

/**
 * Tests a Workload against the tree as it stands. It makes do with those who are leaving, or have left for it, where
 * they suffice: else deciding again might pick another flavor or size, and evict others on top.
 */
export function judge(contender: Contender, podSets: readonly PodSetDemand[]): Ruling {
  const ruling = search(contender, podSets);
  if (ruling.victims.every(({ holder }) => isLeaving(holder))) return ruling;
  const gentler = search({ ...contender, spares: (holder) => !isLeaving(holder) }, podSets);
  return succeeds(gentler) && (gentler.result !== "fit" || contender.draft.awaitsVictims) ? gentler : ruling;
}

/** Goes on past a flavor that was good enough and yet led nowhere. If all fails, the first attempt says why. */
function search(contender: Contender, podSets: readonly PodSetDemand[]): Ruling {
  const first = attempt(contender, podSets, new Map());
  let latest = first;
  for (let left = contender.queue.flavors.length; left > 0 && !succeeds(latest) && latest.resume.size > 0; left--) {
    latest = attempt(contender, podSets, latest.resume);
  }
  return succeeds(latest) ? latest : first;
}

function attempt(contender: Contender, podSets: readonly PodSetDemand[], starts: Starts): Ruling {
  const test = (sized: readonly PodSetDemand[]): Ruling => {
    const assignment = assignFlavors(contender, sized, starts);
    // Not a spread, after which Node gives every ruling a hidden class of its own.
    return Object.assign(assignment, {
      victims: assignment.result === "preempt" ? findVictims(contender, assignment.usage) : [],
    });
  };
  const whole = test(podSets);
  return succeeds(whole) ? whole : (largestPart(podSets, test) ?? whole);
}

/** Partial admission: bisects for the largest count that succeeds. */
function largestPart(podSets: readonly PodSetDemand[], test: (sized: PodSetDemand[]) => Ruling): Ruling | undefined {
  const elastic = podSets.find(({ minCount }) => minCount !== undefined);
  if (elastic?.minCount === undefined) return undefined;
  let largest: Ruling | undefined;
  for (let low = Math.max(1, elastic.minCount), high = elastic.count - 1; low <= high; ) {
    const count = Math.floor((low + high) / 2);
    const ruling = test(podSets.with(podSets.indexOf(elastic), { ...elastic, count }));
    if (succeeds(ruling)) [largest, low] = [ruling, count + 1];
    else high = count - 1;
  }
  return largest;
}
