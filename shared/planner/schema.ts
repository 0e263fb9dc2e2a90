import * as z from "zod";
import { EffectType } from "#contract/preview.ts";
import { Row } from "#contract/reporting.ts";
import { Name } from "#http/paging.ts";
import { DnsLabel } from "#kube/names.ts";
import { ObjectRef } from "#kube/object.ts";

export const MAX_FILES = 1000;
export const MAX_MANIFESTS = 2000;
export const MAX_BYTES = 2 * 2 ** 20;
export const TOO_LARGE = `The manifests are over the limit of ${MAX_BYTES / 2 ** 20} MiB. Plan fewer at once.`;

export const PlanInput = z.object({
  /** YAML or JSON as it was saved or pasted. The name is for messages. */
  files: z
    .array(z.object({ name: z.string().max(1000).default("the input"), text: z.string() }))
    .min(1)
    .max(MAX_FILES),
  /** Where the manifests would be applied: the hub by default. */
  cluster: Name.optional(),
  /** For manifests that name none: `default` by default. */
  namespace: DnsLabel.optional(),
});

export type PlanInput = z.infer<typeof PlanInput>;

/** What becomes of one manifest, in kubectl's words. `unread`: no engine reads it. */
export const Applied = ObjectRef.extend({
  file: z.string(),
  outcome: z.enum(["created", "configured", "unchanged", "refused", "unread"]),
  /** Why it is refused. */
  message: z.string().optional(),
});
export type Applied = z.infer<typeof Applied>;

export const Effect = ObjectRef.extend({
  type: EffectType,
  cluster: z.string(),
  engine: z.string(),
  /** From 1. The effects of one step happen together, and after those of the step before. */
  step: z.int(),
  reason: z.string(),
  /** It depends on a comparison that needed a dry run, which the credentials do not allow. */
  approximate: z.boolean().optional(),
});
export type Effect = z.infer<typeof Effect>;

/** A row once all has settled, without the manifests and with them. A missing side does not exist. */
export const RowChange = z.object({
  cluster: z.string(),
  engine: z.string(),
  before: Row.optional(),
  after: Row.optional(),
});
export type RowChange = z.infer<typeof RowChange>;

export const PlanReply = z.object({
  cluster: z.string(),
  manifests: z.array(Applied),
  /** In order. Only what would not have happened anyway. */
  effects: z.array(Effect),
  changes: z.array(RowChange),
  /** By type, how many effects there are in all: also those that are hidden or left out. */
  totals: z.partialRecord(EffectType, z.int()),
  /** By type, how many effects the caller may not see. */
  hidden: z.partialRecord(EffectType, z.int()),
  /** How many effects and changes are left out, to keep the answer small. */
  omitted: z.object({ effects: z.int(), changes: z.int() }),
  /** What the plan takes for granted, as sentences. */
  assumptions: z.array(z.string()),
  /** What it could not simulate, as sentences. */
  unforeseen: z.array(z.string()),
  /** False if a simulation was cut short or could not see all that it needed, so that effects may be missing. */
  complete: z.boolean(),
});
export type PlanReply = z.infer<typeof PlanReply>;
