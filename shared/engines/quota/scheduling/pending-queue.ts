import { compareText } from "#util/json.ts";
import type { Queue } from "../queues/queue.ts";
import type { Account } from "../tree/account.ts";
import { compareUids, compareUrgency, type DesiredWorkload, type Wait } from "../workloads/desired.ts";
import { awaitTurn, keepWaiting } from "../workloads/transitions.ts";
import type { Bookings } from "./assumed-quota.ts";
import type { Entry } from "./entry.ts";
import { nominate, type Nomination, succeeds } from "./nomination.ts";
import type { Session } from "./scheduler.ts";

/** Further back than this, a shortfall that has merely changed in size is not worth a write. */
const FRESH_SHORTFALLS = 20;
const BEHIND = "Behind the first";
/** Each search for victims walks all that hold quota. The rest of the line has its turn in the next decision. */
const MAX_NEW_PREEMPTORS = 100;

/** The first Workload of a line, as tested at the start of a cycle. */
export interface Head {
  entry: Entry;
  desired: DesiredWorkload;
  queue: Queue;
  line: PendingQueue;
  nomination: Nomination;
}

export function compareTurns(a: DesiredWorkload, b: DesiredWorkload): number {
  return compareUrgency(a, b) || compareUids(a, b) || compareText(a.key, b.key);
}

/** Of entries in the order of their turns, those that the queue's line takes, in its order. */
export function lineUp(entries: readonly Entry[], queue: Queue): readonly Entry[] {
  if (queue.isStrict) return entries;
  const eligible = entries.filter(({ isStalled }) => !isStalled);
  // Those that wait for victims are served first.
  const sticky = new Set(eligible.filter(({ awaitsVictims }) => awaitsVictims));
  return sticky.size === 0 ? eligible : [...new Set([...sticky, ...eligible])];
}

/** The pending Workloads of one ClusterQueue, as one decision works through them. */
export class PendingQueue {
  readonly queue: Queue;
  readonly entries: readonly Entry[];
  /** Whether it told any Workload something other than the last decision did. */
  hasNews = false;
  readonly #session: Session;
  /** By shape. Those further back can preempt no more, and have less right to any room that opens, so they fail alike. */
  readonly #denials = new Map<string, Denial>();
  /** Those that were admitted or booked. */
  readonly #served = new Set<Entry>();
  #firstBooked: Entry | undefined;
  #newPreemptors = 0;
  #position = 0;
  #denied = 0;
  #isStopped = false;
  /** Set while the head stays in place. One that keeps its nomination is not tested again. */
  #held?: { wait: Wait; head?: Head };

  /** The entries are as `lineUp` gives them. */
  constructor(queue: Queue, entries: readonly Entry[], session: Session) {
    this.queue = queue;
    this.entries = entries;
    this.#session = session;
  }

  /** The one that all behind it wait for. None when the line is used up. */
  get front(): Entry | undefined {
    return this.isBlocked ? this.#firstBooked : this.entries[this.#position];
  }

  /** Under StrictFIFO, those behind one that waits for victims may preempt too, but none is admitted before it. */
  get isBlocked(): boolean {
    return this.queue.isStrict && this.#firstBooked !== undefined;
  }

  /** Where admissions wait for each other's pods, a second preemptor could not use what its victims release. */
  get mayPreempt(): boolean {
    return this.#session.admitsOneAtATime ? !this.#firstBooked : this.#newPreemptors < MAX_NEW_PREEMPTORS;
  }

  /** None when the line is used up, stopped or stalled. */
  head(): Head | undefined {
    if (this.#isStopped) return undefined;
    if (this.#held?.head) return this.#held.head;
    for (let entry; (entry = this.entries[this.#position]) && !entry.isStalled; this.#advance()) {
      if (this.#served.has(entry)) continue;
      const denial = this.#denials.get(entry.demand.schedulingHash);
      if (!denial) return this.test(entry);
      this.#deny(entry, denial);
    }
    return undefined;
  }

  test(entry: Entry): Head {
    return { entry, desired: entry.desired, queue: this.queue, line: this, nomination: this.#nominate(entry) };
  }

  /** For one that was admitted. */
  remove(entry: Entry): void {
    this.#served.add(entry);
    this.#held = undefined;
  }

  /** For one whose quota is kept for it, so that the line can go on. */
  keepBooked(entry: Entry, wait: Wait): void {
    this.#firstBooked ??= entry;
    this.#deny(entry, denialOf(wait));
    this.remove(entry);
  }

  countPreemptor(): void {
    this.#newPreemptors++;
  }

  /** Leaves the head and all behind it for a later decision. */
  stop(): void {
    this.#isStopped = true;
    this.#held = undefined;
  }

  /** After an attempt that found neither room nor victims. Says whether the line moved on. */
  fail(head: Head): boolean {
    const { entry, nomination } = head;
    if (this.queue.isStrict) {
      this.hold(head, nomination.wait);
      return false;
    }
    const denial = entry.miss?.nomination === nomination ? entry.miss.denial : denialOf(nomination.wait);
    if (!entry.awaitsVictims) this.#denials.set(entry.demand.schedulingHash, denial);
    this.#deny(entry, denial);
    this.#advance();
    return true;
  }

  /** Keeps the head in place with its nomination. */
  hold(head: Head, wait: Wait): void {
    this.#held = { head, wait };
  }

  /** Keeps the head in place, to be tested again in the next cycle. */
  retry(wait: Wait): void {
    this.#held = { wait };
  }

  /** Tells those still in line why they are. */
  close(): void {
    const head = this.entries[this.#position];
    if (head && this.#held) this.#deny(head, denialOf(this.#held.wait));
    const explanation = `It waits behind the first Workload of ClusterQueue ${this.queue.name}`;
    for (const entry of this.entries.slice(this.#position + (this.#held ? 1 : 0))) {
      if (entry.isStalled || entry.told === BEHIND || this.#served.has(entry)) continue;
      awaitTurn(entry.desired, explanation);
      this.#told(entry, BEHIND);
    }
  }

  #advance(): void {
    this.#position++;
    this.#held = undefined;
  }

  #nominate(entry: Entry): Nomination {
    const { model, bookings } = this.#session;
    const outlook = outlookOf(this.queue, bookings);
    if (entry.miss && stillHolds(entry.miss, outlook)) return entry.miss.nomination;
    const nomination = nominate({ desired: entry.desired, queue: this.queue, model, bookings }, entry.demand.podSets);
    if (!succeeds(nomination)) entry.miss = { nomination, denial: denialOf(nomination.wait), outlook };
    return nomination;
  }

  #deny(entry: Entry, { wait, text, gist }: Denial): void {
    const isFarBack = this.#denied++ >= FRESH_SHORTFALLS;
    if (entry.told === (isFarBack ? gist : text)) return;
    const { desired, demand } = entry;
    const shown = desired.condition("QuotaReserved");
    const isGoodEnough =
      isFarBack && shown?.reason === wait.reason && (shown.message === wait.message || gistOf(shown) === gist);
    if (!this.#session.model.api.mayPrune) desired.put("resourceRequests", demand.resourceRequests);
    keepWaiting(desired, isGoodEnough ? shown : wait);
    this.#told(entry, isGoodEnough ? gist : text);
  }

  #told(entry: Entry, what: string): void {
    entry.told = what;
    this.hasNews = true;
  }
}

/** A reason to wait, with texts to compare it by: whole, and without the size of any shortfall. */
export interface Denial {
  wait: Wait;
  text: string;
  gist: string;
}

/** A test that found neither room nor victims. It need not be repeated while the queue's outlook is the same. */
export interface Miss {
  nomination: Nomination;
  denial: Denial;
  outlook: readonly unknown[];
}

export function denialOf(wait: Wait): Denial {
  return { wait, text: `${wait.reason}: ${wait.message}`, gist: gistOf(wait) };
}

export function gistOf({ reason, message }: Wait): string {
  return `${reason}, roughly: ${message.replace(/, \w+ more needed/g, "")}`;
}

/** All that a nomination rests on besides its Workload: the usage from the queue up to the root, and any victims or bookings. */
export function outlookOf(queue: Queue, bookings: Bookings): unknown[] {
  const outlook: unknown[] = [queue, (queue.preempts || bookings.hasAnyIn(queue.root)) && queue.root.turnover];
  for (const own of queue.accounts.values()) {
    for (let account: Account | undefined = own; account; account = account.parent) outlook.push(account.usage);
  }
  return outlook;
}

export function stillHolds({ outlook }: Miss, now: readonly unknown[]): boolean {
  return outlook.length === now.length && outlook.every((input, index) => input === now[index]);
}
