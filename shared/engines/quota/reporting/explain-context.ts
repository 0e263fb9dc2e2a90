import { queuesBelow } from "../preemption/candidates.ts";
import type { Holder, Queue } from "../queues/queue.ts";
import type { Entry } from "../scheduling/entry.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import type { Naming } from "./naming.ts";
import type { Need } from "./need.ts";
import type { Analysis } from "./analysis.ts";
import type { Change, Ending, Trials } from "./trials.ts";

/** What the explanation of one waiting Workload works with. */
export interface ExplainContext {
  analysis: Analysis;
  /** As the decision leaves it. */
  desired: DesiredWorkload;
  naming: Naming;
  trials: Trials;
}

/** For a Workload that has a place in a line. */
export interface LineInquiry extends ExplainContext {
  queue: Queue;
  need: Need;
  /** Those before it that the decision leaves waiting. */
  ahead: readonly Entry[];
}

/** A change, and how to put it. The words are asked for only once it has worked. */
export interface Proposal extends Change {
  words(): string;
}

/** The remedy, if the engine then admits the Workload. */
export function verify({ trials }: ExplainContext, proposal: Proposal | undefined): string | undefined {
  const ending = proposal && trials.run(proposal);
  return proposal && ending?.isAdmitted ? remedyOf(proposal, ending) : undefined;
}

export function firstVerified(
  context: ExplainContext,
  proposals: readonly (Proposal | undefined)[],
): string | undefined {
  for (const proposal of proposals) {
    const remedy = verify(context, proposal);
    if (remedy) return remedy;
  }
  return undefined;
}

/** Of proposals that grow with their index: tries the likely ones in order, then bisects below the first that works. */
export function leastVerified(
  { trials }: ExplainContext,
  likely: readonly number[],
  propose: (index: number) => Proposal | undefined,
): string | undefined {
  let best: { index: number; proposal: Proposal; ending: Ending } | undefined;
  let failed = -1;
  const attempt = (index: number) => {
    const proposal = propose(index);
    const ending = proposal && trials.run(proposal);
    if (proposal && ending?.isAdmitted) best = { index, proposal, ending };
    else failed = index;
  };
  for (const index of likely) if (!best && index > failed) attempt(index);
  while (best && best.index - failed > 1 && trials.mayRefine) attempt(Math.floor((best.index + failed) / 2));
  return best && remedyOf(best.proposal, best.ending);
}

export function remedyOf(proposal: Proposal, { victims }: Ending): string {
  return `${proposal.words()}.${victims > 0 ? ` That preempts ${victims} ${victims === 1 ? "other" : "others"}.` : ""}`;
}

/** Everyone in the queue's tree who holds any of these: its own first, then borrowers, and of each the largest first. */
export function holdersOf(queue: Queue, keys: readonly string[]): Holder[] {
  const [first = ""] = keys;
  const rank = (other: Queue) => (other === queue ? 0 : other.borrowsIn(keys) ? 1 : 2);
  return queuesBelow(queue.root, () => true)
    .flatMap((other) =>
      other.holders.map((holder) => ({ holder, rank: rank(other), amount: holder.usage.get(first) ?? 0n })),
    )
    .filter(({ holder }) => keys.some((key) => holder.usage.get(key)))
    .sort((a, b) => a.rank - b.rank || Number(b.amount - a.amount))
    .map(({ holder }) => holder);
}

export function lackingKeys({ misfits }: Need): string[] {
  return [...new Set(misfits.flatMap(({ options }) => options[0]?.lacks.map(({ key }) => key) ?? []))];
}
