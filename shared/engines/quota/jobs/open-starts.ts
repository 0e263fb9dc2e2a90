import * as z from "zod";
import type { View } from "#engine";
import type { Forest } from "../queues/queue.ts";
import { chargeOf } from "../workloads/charge.ts";
import type { Draft } from "../workloads/draft.ts";
import { adapters } from "./adapters.ts";

/** What a claim on a job spends: the quota that its Workload held when the start was decided. */
const Spent = z.object({
  workload: z.string(),
  clusterQueue: z.string(),
  usage: z.array(z.tuple([z.string(), z.string().transform(BigInt)])),
});

export function spentByStart(draft: Draft): z.input<typeof Spent> {
  return {
    workload: draft.key,
    clusterQueue: draft.status.admission?.clusterQueue ?? "",
    usage: [...chargeOf(draft)].map(([key, amount]) => [key, String(amount)]),
  };
}

/**
 * The engine releases no Workload under a start that may yet land, but others can deactivate, finish or remove one.
 * Its quota then stays taken until the start is settled.
 */
export function chargeOpenStarts(view: View, holding: readonly Draft[], { queues }: Forest): void {
  const starts = adapters.flatMap(({ watch }) => [...view.claims(watch).values()]);
  if (starts.length === 0) return;
  const heldIn = new Map(holding.map(({ key, heldAdmission }) => [key, heldAdmission?.clusterQueue]));
  for (const { workload, clusterQueue, usage } of starts.flatMap((spends) => Spent.safeParse(spends).data ?? [])) {
    if (heldIn.get(workload) !== clusterQueue) queues.get(clusterQueue)?.charge(new Map(usage));
  }
}
