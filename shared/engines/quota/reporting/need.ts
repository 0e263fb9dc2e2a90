import { addTo, type Amounts, flavorResource, type Usage } from "../amounts.ts";
import type { Model } from "../model.ts";
import type { Queue } from "../queues/queue.ts";
import { flavorMismatch, splitByGroup } from "../scheduling/flavor-assigner.ts";
import { available, potentialAvailable } from "../tree/account.ts";
import type { PodSetDemand } from "../workloads/demand.ts";

/** One resource of one flavor, of which too little is free. */
export interface Shortfall {
  key: string;
  /** With what earlier pod sets take. */
  wanted: bigint;
  free: bigint;
  /** What the queue could have if its whole tree were idle. */
  most: bigint;
}

interface FlavorOption {
  flavor: string;
  /** Why the pods cannot run on its nodes. */
  mismatch?: string;
  shortfalls: Shortfall[];
}

/** A pod set for which no flavor of a resource group has room. */
export interface UnfitPodSet {
  podSet: PodSetDemand;
  /** The nearest miss first. */
  options: FlavorOption[];
}

/** Compares a Workload's requests, at its smallest size, with what its queue has free. */
export interface QuotaNeed {
  /** In the flavors that fit, or else come nearest. */
  usage: Usage;
  unfit: UnfitPodSet[];
  /** Resources for which the queue has no quota at all. */
  uncovered: string[];
}

export function needOf(podSets: readonly PodSetDemand[], queue: Queue, model: Model): QuotaNeed {
  const usage = new Map<string, bigint>();
  const unfit: UnfitPodSet[] = [];
  const uncovered = new Set<string>();
  for (const whole of podSets) {
    const podSet = { ...whole, count: Math.min(whole.count, whole.minCount ?? whole.count) };
    const split = splitByGroup(podSet, queue.spec.resourceGroups);
    for (const resource of split.uncovered) uncovered.add(resource);
    for (const [group, requests] of split.covered) {
      const options = group.flavors.map(({ name: flavor }): FlavorOption => {
        const mismatch = flavorMismatch(flavor, podSet.placement, model);
        return { flavor, mismatch, shortfalls: mismatch ? [] : shortfallsIn(queue, flavor, requests, usage) };
      });
      const [best] = options.sort((a, b) => distanceOf(a) - distanceOf(b));
      if (!best || distanceOf(best) > 0) unfit.push({ podSet, options });
      if (!best || best.mismatch) continue;
      for (const [resource, amount] of requests) addTo(usage, flavorResource(best.flavor, resource), amount);
    }
  }
  return { usage, unfit, uncovered: [...uncovered] };
}

function shortfallsIn(queue: Queue, flavor: string, requests: Amounts, taken: Usage): Shortfall[] {
  return [...requests].flatMap(([resource, amount]) => {
    const key = flavorResource(flavor, resource);
    const account = queue.account(key);
    const [free, most] = account.listed ? [available(account), potentialAvailable(account)] : [0n, 0n];
    const wanted = amount + (taken.get(key) ?? 0n);
    return wanted > free ? { key, wanted, free, most } : [];
  });
}

/** 0 for a flavor that fits. Next come flavors that are in use, then those too small, then mismatches. */
function distanceOf({ mismatch, shortfalls }: FlavorOption): number {
  if (mismatch) return Number.MAX_SAFE_INTEGER;
  const shares = shortfalls.map(
    ({ wanted, free, most }) => Number(wanted - free) / Number(wanted) + (wanted > most ? 1000 : 0),
  );
  return shares.reduce((sum, share) => sum + share, 0);
}
