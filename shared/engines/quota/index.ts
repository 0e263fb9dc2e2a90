import type { Engine } from "#engine";
import { decide } from "./decide.ts";
import { webhooks } from "./review/webhooks.ts";
import { Settings } from "./settings.ts";
import { watches } from "./watches.ts";

/** Quota accounting, admission and preemption for Kueue's objects. */
export const quota: Engine<Settings> = {
  name: "quota",
  settings: Settings,
  schemas: Object.values(watches).map(({ schema }) => schema),
  watches: () => Object.values(watches),
  decide,
  webhooks,
};
