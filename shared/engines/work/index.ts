import * as z from "zod";
import type { Engine } from "#engine";
import { decide } from "./decide.ts";
import { footprint } from "./footprint.ts";
import { foresight } from "./foresight.ts";
import { insight } from "./insight/index.ts";
import { schemas, watches } from "./watches.ts";

/** Applies the Works on a hub to one of its members, and reports back. */
export const work: Engine = {
  name: "work",
  runsOn: "member",
  settings: z.strictObject({}),
  schemas,
  watches,
  decide,
  foresight,
  insight,
  footprint,
};
