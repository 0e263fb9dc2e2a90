import { queuesBelow } from "../preemption/candidates.ts";
import type { Holder, Queue } from "../queues/queue.ts";
import type { Entry } from "../scheduling/entry.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import type { Analysis } from "./analysis.ts";
import type { ObjectNamer } from "./namer.ts";
import type { QuotaNeed } from "./need.ts";
import type { Change, SimulationResult, Simulator } from "./simulator.ts";

/** What the explanation of one waiting Workload works with. */
export interface ExplainContext {
  analysis: Analysis;
  /** As the decision leaves it. */
  desired: DesiredWorkload;
  namer: ObjectNamer;
  simulator: Simulator;
}

/** The context of a Workload that is in a pending queue. */
export interface PendingContext extends ExplainContext {
  queue: Queue;
  need: QuotaNeed;
  /** Those before it that the decision leaves waiting. */
  ahead: readonly Entry[];
}

/** A change and its description. `words` is called only if the change admits the Workload. */
export interface Proposal extends Change {
  words(): string;
}

/** Simulates a proposal, and returns its description if the Workload is then admitted. */
export function verify({ simulator }: ExplainContext, proposal: Proposal | undefined): string | undefined {
  const result = proposal && simulator.run(proposal);
  return proposal && result?.isAdmitted ? remedyOf(proposal, result) : undefined;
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

/** Finds the smallest proposal that works: tries the likely indexes in order, and then bisects below the first hit. */
export function leastVerified(
  { simulator }: ExplainContext,
  likely: readonly number[],
  propose: (index: number) => Proposal | undefined,
): string | undefined {
  let best: { index: number; proposal: Proposal; result: SimulationResult } | undefined;
  let failed = -1;
  const attempt = (index: number) => {
    const proposal = propose(index);
    const result = proposal && simulator.run(proposal);
    if (proposal && result?.isAdmitted) best = { index, proposal, result };
    else failed = index;
  };
  for (const index of likely) if (!best && index > failed) attempt(index);
  while (best && best.index - failed > 1 && simulator.mayRefine) attempt(Math.floor((best.index + failed) / 2));
  return best && remedyOf(best.proposal, best.result);
}

export function remedyOf(proposal: Proposal, { victims }: SimulationResult): string {
  return `${proposal.words()}.${victims > 0 ? ` That preempts ${victims} ${victims === 1 ? "other" : "others"}.` : ""}`;
}

/** The Workloads in the queue's tree that hold any of these: its own first, then borrowers, each largest first. */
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

export function shortKeys({ unfit }: QuotaNeed): string[] {
  return [...new Set(unfit.flatMap(({ options }) => options[0]?.shortfalls.map(({ key }) => key) ?? []))];
}

export function inPodSet({ workload }: DesiredWorkload, name: string): string {
  return workload.spec.podSets.length > 1 ? ` in pod set ${name}` : "";
}
