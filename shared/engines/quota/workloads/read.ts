import type { View } from "#contract/engine.ts";
import { compareText, type Json } from "#util/json.ts";
import type { Model } from "../model.ts";
import { type DecisionClock, Draft, Spend } from "./draft.ts";
import { markAdmitted, markReserved } from "./transitions.ts";

/** A draft of every Workload, in key order, with each open claim taken as landed. */
export function readWorkloads(view: View, model: Model, clock: DecisionClock = model): Draft[] {
  const { watches } = model.dialect;
  const claims = view.claims(watches.workloads);
  const unreadable = view.unreadable(watches.workloads);
  const drafts = view.all(watches.workloads).map((workload) => new Draft(workload, model, clock));
  for (const draft of drafts) {
    const spends = claims.get(draft.key);
    if (spends !== undefined) land(draft, spends);
    if (unreadable.has(draft.key)) {
      draft.lock = "unreadable";
      draft.note = { reason: "Misconfigured", message: "Its latest version cannot be read, so it is left as it is" };
    }
  }
  return drafts.sort((a, b) => compareText(a.key, b.key));
}

function land(draft: Draft, spends: Json): void {
  const claim = Spend.safeParse(spends).data;
  draft.lock = "claimed";
  if (claim?.kind === "evict") draft.set("Evicted", true, claim.reason, "");
  if (claim?.kind === "evict" && claim.preemptor) {
    draft.set("Preempted", true, claim.reason, `Preempted to accommodate a workload (UID: ${claim.preemptor})`);
  }
  if (claim?.kind !== "admit") return;
  markReserved(draft, claim.admission);
  if (claim.admitted) markAdmitted(draft);
}
