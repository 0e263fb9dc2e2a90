import * as z from "zod";
import type { View } from "#contract/engine.ts";
import type { Usage } from "../amounts.ts";
import { chargeOf } from "../workloads/charge.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { adapters } from "./adapters.ts";

/** What a claim on a job spends: the quota that its Workload held when the start was decided. */
export const Spent = z.object({
  workload: z.string(),
  clusterQueue: z.string(),
  usage: z.array(z.tuple([z.string(), z.string().transform(BigInt)])).transform((pairs) => new Map(pairs)),
});
type OpenStart = z.infer<typeof Spent>;

/** Quota that is in use though no Workload holds it. */
export interface UnheldUsage {
  clusterQueue: string;
  usage: Usage;
}

export function spentByStart(desired: DesiredWorkload): z.input<typeof Spent> {
  return {
    workload: desired.key,
    clusterQueue: desired.status.admission?.clusterQueue ?? "",
    usage: storedUsage(chargeOf(desired)),
  };
}

export function storedUsage(usage: Usage): [string, string][] {
  return [...usage].map(([key, amount]) => [key, String(amount)]);
}

export function openStarts(view: View): OpenStart[] {
  const claims = adapters.flatMap(({ watch }) => [...view.claims(watch).values()]);
  return claims.flatMap((spends) => Spent.safeParse(spends).data ?? []);
}

/**
 * The engine releases no Workload under a start that may yet land, but others can deactivate, finish or remove one.
 * Its quota then stays taken until the start is settled.
 */
export function unheldStarts(view: View, workloads: readonly DesiredWorkload[]): OpenStart[] {
  const starts = openStarts(view);
  if (starts.length === 0) return [];
  const heldIn = new Map(workloads.map(({ key, heldAdmission }) => [key, heldAdmission?.clusterQueue]));
  return starts.filter(({ workload, clusterQueue }) => heldIn.get(workload) !== clusterQueue);
}
