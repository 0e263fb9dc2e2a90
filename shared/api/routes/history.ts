import * as z from "zod";
import { ModeName } from "#journal/records.ts";
import { requireNamespace } from "#http/caller.ts";
import { Name, Paging } from "#http/paging.ts";
import { LeftOut } from "../reading/left-out.ts";
import { route } from "../route.ts";
import { readHistory } from "../history/search.ts";

const Happening = z.object({
  at: z.iso.datetime(),
  scope: z.string(),
  /** `Kind/name` or `Kind/namespace/name`, and `Scope` for the scope itself. */
  subject: z.string(),
  /** A write with its outcome, a new reason to wait, the end of one, or a change of mode. */
  type: z.enum(["decision", "wait", "wait-ended", "mode"]),
  /** For a wait, one word. For a decision, a sentence. */
  reason: z.string(),
  /** `wanted` is what an observing scope would have written. */
  outcome: z.enum(["done", "failed", "unknown", "wanted"]).optional(),
  /** Why it waits, or why the write failed. */
  message: z.string().optional(),
  mode: ModeName.optional(),
  /** The token that changed the mode. */
  by: z.string().optional(),
});
export type Happening = z.infer<typeof Happening>;

export const HistoryQuery = Paging.extend({
  cluster: Name.optional(),
  engine: Name.optional(),
  kind: Name.optional(),
  namespace: Name.optional(),
  name: Name.optional(),
  since: z.iso.datetime({ offset: true }).optional(),
});
export type HistoryQuery = z.infer<typeof HistoryQuery>;

export const history = route({
  method: "GET",
  path: "/v1/history",
  summary:
    "Decisions with their reasons and outcomes, changes in why something waits, and changes of mode; newest first",
  role: "viewer",
  input: HistoryQuery,
  reply: z.object({
    items: z.array(Happening),
    continue: z.string().optional(),
    /** How many happenings on this page the caller may not see. */
    hidden: z.int(),
    /** Where the page is empty, what may have been meant. */
    hint: z.string().optional(),
    leftOut: LeftOut,
  }),
  handle(query, context) {
    requireNamespace(context.caller, query.namespace);
    return readHistory(query, context);
  },
});
