import * as z from "zod";
import { Explanation } from "#contract/reporting.ts";
import { ModeName } from "#journal/records.ts";
import { findExplanations } from "../explain/search.ts";
import { Name } from "#http/paging.ts";
import { LeftOut } from "../reading/left-out.ts";
import { route } from "../route.ts";

export const ExplainQuery = z.object({
  kind: Name,
  name: Name.regex(/^[^/]*$/, "Expected a name with no slash. A namespace has its own parameter"),
  /** Needed only where the name is in several. */
  namespace: Name.optional(),
  cluster: Name.optional(),
  engine: Name.optional(),
  /** A past moment. */
  at: z.iso.datetime({ offset: true }).optional(),
});
export type ExplainQuery = z.infer<typeof ExplainQuery>;

const Explained = Explanation.extend({ cluster: z.string(), engine: z.string(), mode: ModeName });
export type Explained = z.infer<typeof Explained>;

export const explain = route({
  method: "GET",
  path: "/v1/explain",
  summary: "Why an object is as it is, what blocks it, and what would unblock it",
  role: "viewer",
  input: ExplainQuery,
  reply: Explained.extend({
    /** What other engines say of the same object, such as a queued Job that a Work has applied. */
    others: z.array(Explained),
    leftOut: LeftOut,
  }),
  handle: findExplanations,
});
