import { compareText } from "#kube/json.ts";
import type { Model } from "../model.ts";
import type { Queue } from "../queues/queue.ts";
import { compareUids, compareUrgency, type Draft, type Wait } from "../workloads/draft.ts";
import { awaitTurn, keepWaiting } from "../workloads/transitions.ts";
import { type Denial, denialOf, gistOf, outlookOf, stillHolds } from "./denial.ts";
import { judge, type Ruling, succeeds } from "./ruling.ts";
import type { Entry } from "./screening.ts";

/** Further back than this, a shortfall that has merely changed in size is not worth a write. */
const FRESH_SHORTFALLS = 20;
const BEHIND = "Behind the first";

/** The first Workload of a line, as tested at the start of a cycle. */
export interface Head {
  entry: Entry;
  draft: Draft;
  queue: Queue;
  line: Line;
  ruling: Ruling;
}

export function compareTurns(a: Draft, b: Draft): number {
  return compareUrgency(a, b) || compareUids(a, b) || compareText(a.key, b.key);
}

/** Of entries in the order of their turns, those that the queue's line takes, in its order. */
export function lineUp(entries: readonly Entry[], queue: Queue): readonly Entry[] {
  if (queue.isStrict) return entries;
  const eligible = entries.filter(({ isStalled }) => !isStalled);
  // Else a newcomer could take what the victims give up.
  const sticky = new Set(eligible.filter(({ awaitsVictims }) => awaitsVictims));
  return sticky.size === 0 ? eligible : [...new Set([...sticky, ...eligible])];
}

/** The pending Workloads of one ClusterQueue, as one decision works through them. */
export class Line {
  readonly queue: Queue;
  readonly entries: readonly Entry[];
  /** Whether it told any Workload something other than the last decision did. */
  hasNews = false;
  readonly #model: Model;
  /** By shape. A decision only fills the tree, and those further back can preempt no more, so they fail alike. */
  readonly #denials = new Map<string, Denial>();
  #position = 0;
  #denied = 0;
  /** Set while the head stays in place. One that keeps its ruling is not tested again. */
  #held?: { wait: Wait; head?: Head };

  /** The entries are as `lineUp` gives them. */
  constructor(queue: Queue, entries: readonly Entry[], model: Model) {
    this.queue = queue;
    this.entries = entries;
    this.#model = model;
  }

  /** The one that all behind it wait for. None when the line is used up. */
  get front(): Entry | undefined {
    return this.entries[this.#position];
  }

  /** None when the line is used up, or stalled. */
  head(): Head | undefined {
    if (this.#held?.head) return this.#held.head;
    for (let entry; (entry = this.entries[this.#position]) && !entry.isStalled; this.advance()) {
      const denial = this.#denials.get(entry.demand.shape);
      if (!denial) return { entry, draft: entry.draft, queue: this.queue, line: this, ruling: this.#judge(entry) };
      this.#deny(entry, denial);
    }
    return undefined;
  }

  advance(): void {
    this.#position++;
    this.#held = undefined;
  }

  /** After an attempt that found neither room nor victims. Says whether the line moved on. */
  fail(head: Head): boolean {
    const { entry, ruling } = head;
    if (this.queue.isStrict) {
      this.hold(head, ruling.wait);
      return false;
    }
    const denial = entry.miss?.ruling === ruling ? entry.miss.denial : denialOf(ruling.wait);
    if (!entry.awaitsVictims) this.#denials.set(entry.demand.shape, denial);
    this.#deny(entry, denial);
    this.advance();
    return true;
  }

  /** Keeps the head in place with its ruling. */
  hold(head: Head, wait: Wait): void {
    this.#held = { head, wait };
  }

  /** Keeps the head in place, to be tested again in the next cycle. */
  retry(wait: Wait): void {
    this.#held = { wait };
  }

  /** Tells those still in line why they are. */
  close(): void {
    const { front } = this;
    if (front && this.#held) this.#deny(front, denialOf(this.#held.wait));
    const explanation = `It waits behind the first Workload of ClusterQueue ${this.queue.name}`;
    for (const entry of this.entries.slice(this.#position + 1)) {
      if (entry.isStalled || entry.told === BEHIND) continue;
      awaitTurn(entry.draft, explanation);
      this.#told(entry, BEHIND);
    }
  }

  #judge(entry: Entry): Ruling {
    const outlook = outlookOf(this.queue);
    if (entry.miss && stillHolds(entry.miss, outlook)) return entry.miss.ruling;
    const ruling = judge({ draft: entry.draft, queue: this.queue, model: this.#model }, entry.demand.podSets);
    if (!succeeds(ruling)) entry.miss = { ruling, denial: denialOf(ruling.wait), outlook };
    return ruling;
  }

  #deny(entry: Entry, { wait, text, gist }: Denial): void {
    const isFarBack = this.#denied++ >= FRESH_SHORTFALLS;
    if (entry.told === (isFarBack ? gist : text)) return;
    const { draft, demand } = entry;
    const shown = draft.condition("QuotaReserved");
    const isGoodEnough =
      isFarBack && shown?.reason === wait.reason && (shown.message === wait.message || gistOf(shown) === gist);
    if (!this.#model.dialect.mayPrune) draft.put("resourceRequests", demand.resourceRequests);
    keepWaiting(draft, isGoodEnough ? shown : wait);
    this.#told(entry, isGoodEnough ? gist : text);
  }

  #told(entry: Entry, what: string): void {
    entry.told = what;
    this.hasNews = true;
  }
}
