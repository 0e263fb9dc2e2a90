import type { Engine } from "#engine";
import { decide } from "./decide.ts";
import { footprint } from "./footprint.ts";
import { foresight } from "./foresight.ts";
import { insight } from "./insight/index.ts";
import { Settings } from "./settings.ts";
import { schemas, watches } from "./watches.ts";

/** Installs Open Cluster Management's add-ons across a fleet, and rolls their configs out. */
export const addons: Engine<Settings> = {
  name: "addons",
  runsOn: "hub",
  settings: Settings,
  schemas,
  watches,
  decide,
  foresight,
  insight,
  footprint,
};
