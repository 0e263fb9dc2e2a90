import { compareText } from "#kube/json.ts";
import type { Settings } from "../settings.ts";
import type { QuotaNode } from "../tree/node.ts";
import { compareShares, type Share, shareOf } from "../tree/share.ts";
import { compareUrgency } from "../workloads/draft.ts";
import type { Head } from "./line.ts";

/** The best head below one child of a cohort, with the state of that child if the head were admitted. */
interface Rival {
  node: QuotaNode;
  head: Head;
  rest: Iterator<Head, void>;
  borrows: boolean;
  share: Share;
}

/**
 * The order in which a cycle serves its heads. Quota that a victim gave up must reach its preemptor, or the two would
 * repeat that for ever. So a preemptor that now fits comes first, and while any waits, the preempted come last.
 */
export function* inTurn(heads: readonly Head[], { fairSharing }: Settings): Generator<Head, void> {
  const order = fairSharing ? fairOrder : classicOrder;
  const preempts = ({ entry, ruling }: Head) => entry.awaitsVictims || ruling.victims.length > 0;
  const contested = new Set(heads.filter(preempts).map(({ queue }) => queue.root));
  const collects = ({ entry, ruling }: Head) => entry.awaitsVictims && ruling.result === "fit";
  const yields = (head: Head) => contested.has(head.queue.root) && head.draft.is("Preempted") && !preempts(head);
  const waitingSince = ({ draft }: Head) => draft.since("QuotaReserved");
  yield* classicOrder(heads.filter(collects)).sort((a, b) => waitingSince(a) - waitingSince(b));
  yield* order(heads.filter((head) => !collects(head) && !yields(head)));
  yield* order(heads.filter(yields));
}

/** Those that borrow least go first. */
function classicOrder(heads: readonly Head[]): Head[] {
  return heads.toSorted((a, b) => a.ruling.borrowLevel - b.ruling.borrowLevel || compareHeads(a, b));
}

/**
 * A knockout from the leaves up, among heads that share the `depth` topmost nodes of their paths. It is lazy, so
 * whatever the caller books for one head counts against that head's branch in the next round.
 */
function* fairOrder(heads: readonly Head[], depth = 0): Generator<Head, void> {
  if (heads.length === 1) return yield* heads;
  const branches = new Map<QuotaNode, Head[]>();
  for (const head of heads) {
    const node = head.queue.path.at(-1 - depth) ?? head.queue;
    const branch = branches.get(node) ?? [];
    branch.push(head);
    branches.set(node, branch);
  }
  const rivals = [...branches].flatMap(([node, branch]) => enter(node, fairOrder(branch, depth + 1)) ?? []);
  rivals.sort(worstFirst);
  for (let winner = rivals.pop(); winner; winner = rivals.pop()) {
    yield winner.head;
    const next = enter(winner.node, winner.rest);
    if (next) rivals.splice(rivals.findLastIndex((rival) => worstFirst(rival, next) < 0) + 1, 0, next);
  }
}

function enter(node: QuotaNode, rest: Iterator<Head, void>): Rival | undefined {
  const head = rest.next().value;
  if (!head) return undefined;
  const { usage } = head.ruling;
  head.queue.charge(usage);
  const borrows = node.parent !== undefined && node.borrowsIn([...usage.keys()]);
  const share = shareOf(node);
  head.queue.refund(usage);
  return { node, head, rest, borrows, share };
}

function worstFirst(b: Rival, a: Rival): number {
  return Number(a.borrows) - Number(b.borrows) || compareShares(a.share, b.share) || compareHeads(a.head, b.head);
}

function compareHeads(a: Head, b: Head): number {
  return compareUrgency(a.draft, b.draft) || compareText(a.queue.name, b.queue.name);
}
