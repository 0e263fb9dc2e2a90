import { isLeaving, type Preemptor, type Victim } from "../preemption/candidates.ts";
import { findVictims } from "../preemption/preempt.ts";
import type { PodSetDemand } from "../workloads/demand.ts";
import { type Assignment, assignFlavors, type Starts } from "./flavor-assigner.ts";

/** The flavors that a Workload would get, and the victims that it would need. */
export interface Nomination extends Assignment {
  victims: readonly Victim[];
}

/** Whether the Workload fits, now or once victims are gone. */
export function succeeds({ result, victims }: Nomination): boolean {
  return result === "fit" || result === "fitLater" || victims.length > 0;
}

/**
 * Chooses flavors and victims for a Workload. It prefers victims that are leaving anyway, where those are enough.
 * Otherwise a later decision might pick another flavor or size, and evict more Workloads for the same preemptor.
 */
export function nominate(preemptor: Preemptor, podSets: readonly PodSetDemand[]): Nomination {
  const nomination = search(preemptor, podSets);
  if (nomination.victims.every(({ holder }) => isLeaving(holder))) return nomination;
  const fromLeaving = search({ ...preemptor, spares: (holder) => !isLeaving(holder) }, podSets);
  return succeeds(fromLeaving) && (fromLeaving.result !== "fit" || preemptor.desired.awaitsVictims)
    ? fromLeaving
    : nomination;
}

/** Tries the next flavors when the chosen ones do not work out. If none does, the first attempt says why. */
function search(preemptor: Preemptor, podSets: readonly PodSetDemand[]): Nomination {
  const first = attempt(preemptor, podSets, new Map());
  let latest = first;
  for (let left = preemptor.queue.flavors.length; left > 0 && !succeeds(latest) && latest.resume.size > 0; left--) {
    latest = attempt(preemptor, podSets, latest.resume);
  }
  return succeeds(latest) ? latest : first;
}

function attempt(preemptor: Preemptor, podSets: readonly PodSetDemand[], starts: Starts): Nomination {
  const test = (sized: readonly PodSetDemand[]): Nomination => {
    const assignment = assignFlavors(preemptor, sized, starts);
    // Not a spread, after which Node gives every nomination a hidden class of its own.
    return Object.assign(assignment, {
      victims: assignment.result === "preempt" ? findVictims(preemptor, assignment.usage) : [],
    });
  };
  const whole = test(podSets);
  return succeeds(whole) ? whole : (largestPart(podSets, test) ?? whole);
}

/** Partial admission: bisects for the largest count that succeeds. */
function largestPart(
  podSets: readonly PodSetDemand[],
  test: (sized: PodSetDemand[]) => Nomination,
): Nomination | undefined {
  const elastic = podSets.find(({ minCount }) => minCount !== undefined);
  if (elastic?.minCount === undefined) return undefined;
  let largest: Nomination | undefined;
  for (let low = Math.max(1, elastic.minCount), high = elastic.count - 1; low <= high; ) {
    const count = Math.floor((low + high) / 2);
    const nomination = test(podSets.with(podSets.indexOf(elastic), { ...elastic, count }));
    if (succeeds(nomination)) [largest, low] = [nomination, count + 1];
    else high = count - 1;
  }
  return largest;
}
