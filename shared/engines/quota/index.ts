import type { Engine } from "#engine";
import { decide } from "./decide.ts";
import { footprint } from "./footprint.ts";
import { foresight } from "./foresight.ts";
import { insight } from "./insight/index.ts";
import { releaseWhileUnserved } from "./queues/uninstall.ts";
import { Settings } from "./settings.ts";
import { schemas, watches } from "./watches.ts";
import { webhooks } from "./webhooks/index.ts";

/** Quota accounting, admission and preemption for Kueue's objects. */
export const quota: Engine<Settings> = {
  name: "quota",
  settings: Settings,
  schemas,
  watches,
  decide,
  whileUnserved: releaseWhileUnserved,
  foresight,
  footprint,
  webhooks,
  insight,
};
