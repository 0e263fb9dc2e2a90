import * as z from "zod";

export const Finding = z.object({
  check: z.enum([
    "reachability",
    "permissions",
    "incumbent",
    "leftovers",
    "webhooks",
    "bridge",
    "features",
    "divergence",
  ]),
  status: z.enum(["passed", "warning", "failed"]),
  message: z.string(),
  /** Every finding that has not passed has one. */
  remedy: z.string().optional(),
  /** Set on what stands in the way of a hand-over, and does not trouble an observer. */
  onlyForActive: z.boolean().optional(),
  /** `mode active` is refused while this stands, unless it is forced. */
  barsActive: z.boolean().optional(),
});
export type Finding = z.infer<typeof Finding>;

/** Kept ones are the upstream's to remove, since they have its name. */
export const Finalizers = z.enum(["keep", "strip"]);

/** What leaving did for one engine, or would do. */
export const Departure = z.object({
  claims: z.int(),
  webhooks: z.array(z.string()),
  finalizers: z.object({ name: z.string(), found: z.int(), stripped: z.int() }).optional(),
});
export type Departure = z.infer<typeof Departure>;

/** False while finalizers that are to be stripped are left. */
export function isReleased({ finalizers }: Partial<Departure>, wanted: z.infer<typeof Finalizers>): boolean {
  return wanted === "keep" || finalizers?.found === finalizers?.stripped;
}

const Common = z.object({
  /** Of the mode that it was sent under. It is dropped under any other, so a late message does no harm. */
  since: z.number(),
  /** Set where the sender waits for an answer. */
  id: z.string().optional(),
});

/** What only `reconcile` has the credentials for, and others ask of it through the queue. */
export const AdminRequest = z.discriminatedUnion("kind", [
  Common.extend({ kind: z.literal("webhooks"), retries: z.int().max(10).optional() }),
  Common.extend({ kind: z.literal("inspect") }),
  Common.extend({ kind: z.literal("leave"), finalizers: Finalizers, dryRun: z.boolean() }),
]);
export type AdminRequest = z.infer<typeof AdminRequest>;

/** An errand that fails has only a `problem`. */
export const AdminResult = z.object({
  problem: z.string().optional(),
  findings: z.array(Finding).optional(),
  departure: Departure.optional(),
});
export type AdminResult = z.infer<typeof AdminResult>;
