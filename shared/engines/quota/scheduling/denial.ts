import type { Queue } from "../queues/queue.ts";
import type { Account } from "../tree/account.ts";
import type { Wait } from "../workloads/draft.ts";
import type { Bookings } from "./bookings.ts";
import type { Ruling } from "./ruling.ts";

/** A reason to wait, with texts to compare it by: whole, and without the size of any shortfall. */
export interface Denial {
  wait: Wait;
  text: string;
  gist: string;
}

/** A test that found neither room nor victims. It need not be repeated while the queue's outlook is the same. */
export interface Miss {
  ruling: Ruling;
  denial: Denial;
  outlook: readonly unknown[];
}

export function denialOf(wait: Wait): Denial {
  return { wait, text: `${wait.reason}: ${wait.message}`, gist: gistOf(wait) };
}

export function gistOf({ reason, message }: Wait): string {
  return `${reason}, roughly: ${message.replace(/, \w+ more needed/g, "")}`;
}

/** All that a ruling rests on besides its Workload: the usage from the queue up to the root, and any victims or bookings. */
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
