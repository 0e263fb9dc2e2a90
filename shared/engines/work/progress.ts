import * as z from "zod";
import { progressReader } from "#toolkit/tasks.ts";

const Kind = z.object({ apiVersion: z.string(), kind: z.string(), plural: z.string() });

const Followed = z.object({
  /** The version that a visit last dealt with. Missing until one has. */
  version: z.string().optional(),
  /** See `markRepair`. */
  repairedUntil: z.number().optional(),
});
export type Followed = z.infer<typeof Followed>;

/** What a visit found of one manifest. It has names and paths, and never a value or a server's own words. */
const Finding = z.object({
  ordinal: z.int(),
  kind: z.string().optional(),
  namespace: z.string().optional(),
  name: z.string().optional(),
  wave: z.int(),
  state: z.string(),
  cause: z.string().optional(),
  since: z.string().optional(),
  drift: z.array(z.string()).optional(),
  /** The write that an observing visit held back. */
  wish: z.object({ reason: z.string(), message: z.string() }).optional(),
});
export type Finding = z.infer<typeof Finding>;

/** Facts have only a Work's metadata, so this is all that `status` and `explain` know of it. */
const Report = z.object({
  /** Why no manifest had a turn. */
  halt: z.enum(["Deleting", "TooLarge"]).optional(),
  /** Of every manifest, in order. */
  states: z.array(z.string()),
  /** As many as fit, those that need attention first. */
  findings: z.array(Finding),
  /** When the Work's status last became good. */
  since: z.string().optional(),
  /** A comparison had to do without a dry run. */
  isApproximate: z.boolean().optional(),
});
export type Report = z.infer<typeof Report>;

/** What a Work's last visit dealt with. Objects are followed by tag, so that thousands fit one record. */
export const Progress = z.object({
  at: z.number(),
  /** The versions of the Work and the AppliedWork that call for no further visit. */
  work: z.string(),
  appliedWork: z.string(),
  /** By `kindId`, and then by tag. */
  kinds: z.record(z.string(), z.object({ resource: Kind, objects: z.record(z.string(), Followed) })),
  /** The objects whose manifests the Work has lost, oldest first. `kind` is a `kindId`. */
  dropped: z
    .array(
      z.object({ kind: z.string(), resource: Kind, tag: z.string(), at: z.number(), version: z.string().optional() }),
    )
    .optional(),
  /** When a visit last set out to give every manifest a turn. */
  fullVisitAt: z.number().optional(),
  /** The Work and the AppliedWork as the visit left them. While they stay so, their statuses can be built on. */
  left: z.string().optional(),
  isUnfinished: z.boolean().optional(),
  failingSince: z.number().optional(),
  /** The visit only observed, so what it dealt with is still to be done. */
  isObserved: z.boolean().optional(),
  report: Report.optional(),
});
export type Progress = z.infer<typeof Progress>;

export const readProgress = progressReader(Progress);
