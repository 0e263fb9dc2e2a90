import * as z from "zod";
import type { Engine } from "#engine";
import { decide } from "./decide.ts";
import { footprint } from "./footprint.ts";
import { foresight } from "./foresight.ts";
import { insight } from "./insight/index.ts";
import { foreignReads, reviewBundle } from "./pushed.ts";
import { schemas, watches } from "./watches.ts";

/** Keeps a cluster's namespaces as the pushed bundles declare them. With none, it watches and does nothing. */
export const sync: Engine = {
  name: "sync",
  settings: z.strictObject({}),
  schemas,
  watches,
  decide,
  foresight,
  reviewBundle,
  foreignReads,
  insight,
  footprint,
};
