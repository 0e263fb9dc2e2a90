import type { Event } from "#contract/engine.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import type { Pairing } from "./pairing.ts";

export function jobEvent({ adapter, owner }: Pairing, reason: string, message: string): Event {
  return { type: "Normal", reason, message, about: { resource: adapter.watch.resource, target: owner } };
}

export function finishedEvent(pairing: Pairing, { key }: DesiredWorkload): Event {
  return jobEvent(pairing, "FinishedWorkload", `Workload '${key}' is declared finished`);
}
