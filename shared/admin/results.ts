import * as z from "zod";

export { Finalizers } from "#runtime/queue.ts";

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
  /** `mode active` is refused while this is set, unless it is forced. */
  barsActive: z.boolean().optional(),
});
export type Finding = z.infer<typeof Finding>;

/** What leaving did for one engine, or would do. */
export const Departure = z.object({
  claims: z.int(),
  webhooks: z.array(z.string()),
  finalizers: z.object({ name: z.string(), found: z.int(), stripped: z.int() }).optional(),
});
export type Departure = z.infer<typeof Departure>;

/** False while finalizers that are to be stripped are left. */
export function isReleased({ finalizers }: Partial<Departure>, wanted: "keep" | "strip"): boolean {
  return wanted === "keep" || finalizers?.found === finalizers?.stripped;
}

/** A request that fails has only a `problem`. */
export const AdminResult = z.object({
  problem: z.string().optional(),
  findings: z.array(Finding).optional(),
  departure: Departure.optional(),
});
export type AdminResult = z.infer<typeof AdminResult>;
