import * as z from "zod";
import type { Engine } from "#contract/engine.ts";
import { decide } from "./decide.ts";
import { preview } from "./preview.ts";
import { foreignReads, reviewBundle } from "./pushed.ts";
import { reporting } from "./reporting.ts";
import { requirements } from "./requirements.ts";
import { schemas, watches } from "./watches.ts";

/** Keeps a cluster's namespaces as the pushed bundles declare them. With none, it watches and does nothing. */
export const sync: Engine = {
  name: "sync",
  settings: z.strictObject({}),
  schemas,
  open: () => ({ watches, decide, requirements, reporting, preview }),
  reviewBundle,
  foreignReads,
};
