import type { Event } from "#engine";
import type { Pairing } from "./pairing.ts";

export function jobEvent({ adapter, owner }: Pairing, reason: string, message: string): Event {
  return { type: "Normal", reason, message, about: { resource: adapter.watch.resource, target: owner } };
}
