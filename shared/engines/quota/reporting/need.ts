import { type Amounts, addTo, flavorResource, type Usage } from "../amounts.ts";
import type { Model } from "../model.ts";
import type { Queue } from "../queues/queue.ts";
import { flavorMismatch, splitByGroup } from "../scheduling/flavor-assigner.ts";
import { available, potentialAvailable } from "../tree/account.ts";
import type { PodSetDemand } from "../workloads/demand.ts";

/** One resource of one flavor, of which too little is free. */
export interface Lack {
  key: string;
  /** With what earlier pod sets take. */
  wanted: bigint;
  free: bigint;
  /** What the queue could have if its whole tree were idle. */
  most: bigint;
}

interface Option {
  flavor: string;
  /** Why the pods cannot run on its nodes. */
  mismatch?: string;
  lacks: Lack[];
}

/** A pod set for which no flavor of a resource group has room. */
export interface Misfit {
  podSet: PodSetDemand;
  /** The nearest miss first. */
  options: Option[];
}

/** What a Workload asks of its queue, at its smallest, against what is free. */
export interface Need {
  /** In the flavors that fit, or else come nearest. */
  usage: Usage;
  misfits: Misfit[];
  /** Resources for which the queue has no quota at all. */
  uncovered: string[];
}

export function needOf(podSets: readonly PodSetDemand[], queue: Queue, model: Model): Need {
  const usage = new Map<string, bigint>();
  const misfits: Misfit[] = [];
  const uncovered = new Set<string>();
  for (const whole of podSets) {
    const podSet = { ...whole, count: Math.min(whole.count, whole.minCount ?? whole.count) };
    const split = splitByGroup(podSet, queue.spec.resourceGroups);
    for (const resource of split.uncovered) uncovered.add(resource);
    for (const [group, requests] of split.covered) {
      const options = group.flavors.map(({ name: flavor }): Option => {
        const mismatch = flavorMismatch(flavor, podSet.placement, model);
        return { flavor, mismatch, lacks: mismatch ? [] : lacksIn(queue, flavor, requests, usage) };
      });
      const [best] = options.sort((a, b) => distanceOf(a) - distanceOf(b));
      if (!best || distanceOf(best) > 0) misfits.push({ podSet, options });
      if (!best || best.mismatch) continue;
      for (const [resource, amount] of requests) addTo(usage, flavorResource(best.flavor, resource), amount);
    }
  }
  return { usage, misfits, uncovered: [...uncovered] };
}

function lacksIn(queue: Queue, flavor: string, requests: Amounts, taken: Usage): Lack[] {
  return [...requests].flatMap(([resource, amount]) => {
    const key = flavorResource(flavor, resource);
    const account = queue.account(key);
    const [free, most] = account.listed ? [available(account), potentialAvailable(account)] : [0n, 0n];
    const wanted = amount + (taken.get(key) ?? 0n);
    return wanted > free ? { key, wanted, free, most } : [];
  });
}

/** 0 for a flavor that fits. One that is only taken is nearer than one that is too small, and that than a mismatch. */
function distanceOf({ mismatch, lacks }: Option): number {
  if (mismatch) return Number.MAX_SAFE_INTEGER;
  const shares = lacks.map(
    ({ wanted, free, most }) => Number(wanted - free) / Number(wanted) + (wanted > most ? 1000 : 0),
  );
  return shares.reduce((sum, share) => sum + share, 0);
}
