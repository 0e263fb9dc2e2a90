import type { Model } from "../model.ts";
import type { Queue } from "../queues/queue.ts";
import { compareUids, compareUrgency, type Wait } from "../workloads/draft.ts";
import { awaitTurn, keepWaiting } from "../workloads/transitions.ts";
import type { Entry } from "./screening.ts";
import { judge, type Verdict } from "./verdict.ts";

/** Further back than this, a shortfall that has merely changed in size is not worth a write. */
const FRESH_SHORTFALLS = 20;

/** The first Workload of a line, as tested at the start of a cycle. */
export interface Head extends Entry {
  line: Line;
  verdict: Verdict;
}

/** The pending Workloads of one ClusterQueue, in the order of their turns. */
export class Line {
  readonly queue: Queue;
  readonly entries: readonly Entry[];
  readonly #model: Model;
  readonly #isStrict: boolean;
  /** By shape. A decision only fills the tree, and those further back can preempt no more, so they fail alike. */
  readonly #failures = new Map<string, Wait>();
  #position = 0;
  #refused = 0;
  /** Set while the head stays in place. One that keeps its verdict is not tested again. */
  #held?: { wait: Wait; head?: Head };

  constructor(queue: Queue, entries: readonly Entry[], model: Model) {
    this.queue = queue;
    this.#model = model;
    this.#isStrict = queue.spec.queueingStrategy === "StrictFIFO";
    // Else a newcomer could take what the victims give up.
    const isSticky = ({ draft }: Entry) => !this.#isStrict && draft.awaitsVictims;
    const eligible = entries.filter(({ isStalled }) => this.#isStrict || !isStalled);
    eligible.sort((a, b) => compareUrgency(a.draft, b.draft) || compareUids(a.draft, b.draft));
    this.entries = [...eligible.filter(isSticky), ...eligible.filter((entry) => !isSticky(entry))];
  }

  /** The one that all behind it wait for. None when the line is used up. */
  get front(): Entry | undefined {
    return this.entries[this.#position];
  }

  /** None when the line is used up, or stalled. */
  head(): Head | undefined {
    if (this.#held?.head) return this.#held.head;
    for (let entry; (entry = this.entries[this.#position]) && !entry.isStalled; this.advance()) {
      const failure = this.#failures.get(entry.demand.shape);
      if (!failure) {
        const contender = { draft: entry.draft, queue: this.queue, model: this.#model };
        return { ...entry, line: this, verdict: judge(contender, entry.demand.podSets) };
      }
      this.#refuse(entry, failure);
    }
    return undefined;
  }

  advance(): void {
    this.#position++;
    this.#held = undefined;
  }

  /** After an attempt that found neither room nor victims. Says whether the line moved on. */
  fail(head: Head): boolean {
    const { wait } = head.verdict;
    if (this.#isStrict) {
      this.hold(head, wait);
      return false;
    }
    if (!head.draft.awaitsVictims) this.#failures.set(head.demand.shape, wait);
    this.#refuse(head, wait);
    this.advance();
    return true;
  }

  /** Keeps the head in place with its verdict. */
  hold(head: Head, wait: Wait): void {
    this.#held = { head, wait };
  }

  /** Keeps the head in place, to be tested again in the next cycle. */
  retry(wait: Wait): void {
    this.#held = { wait };
  }

  /** Tells those still in line why they are. */
  close(): void {
    const [first, ...behind] = this.entries.slice(this.#position);
    if (first && this.#held) this.#refuse(first, this.#held.wait);
    const explanation = `It waits behind the first Workload of ClusterQueue ${this.queue.name}`;
    for (const { draft, isStalled } of behind) if (!isStalled) awaitTurn(draft, explanation);
  }

  #refuse({ draft, demand }: Entry, wait: Wait): void {
    const shown = draft.condition("QuotaReserved");
    const isGoodEnough = this.#refused++ >= FRESH_SHORTFALLS && shown && differOnlyInShortfall(shown, wait);
    if (!this.#model.dialect.mayPrune) draft.put("resourceRequests", demand.resourceRequests);
    keepWaiting(draft, isGoodEnough ? shown : wait);
  }
}

function differOnlyInShortfall(a: Wait, b: Wait): boolean {
  const gist = ({ message }: Wait) => message.replace(/, \w+ more needed/g, "");
  return a.reason === b.reason && (a.message === b.message || gist(a) === gist(b));
}
