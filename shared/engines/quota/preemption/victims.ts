import type { Usage } from "../amounts.ts";
import { available } from "../tree/account.ts";
import { type Contender, remove, restore, type Victim } from "./candidates.ts";
import { classicVictims } from "./classic.ts";
import { fairVictims } from "./fair.ts";

/** Workloads whose eviction would make room for a request that does not fit, with none to spare; or none at all. */
export function findVictims(contender: Contender, request: Usage): Victim[] {
  const { draft, queue, model, bookings, spares } = contender;
  if (!queue.preempts) return [];
  const contested = [...request].filter(([key, amount]) => amount > available(queue.account(key))).map(([key]) => key);
  const contest = { draft, queue, model, bookings, spares, request, contested };
  const { fairSharing } = model.settings;
  return fairSharing ? fairVictims(contest, fairSharing.preemptionStrategies) : classicVictims(contest);
}

/** Looks at the tree as it would be once the victims have released their quota. */
export function withoutVictims<T>(victims: readonly Victim[], look: () => T): T {
  remove(victims);
  const result = look();
  restore(victims);
  return result;
}
