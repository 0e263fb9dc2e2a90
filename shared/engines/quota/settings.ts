import * as z from "zod";
import { DnsLabel } from "#kube/names.ts";
import { ResourceList } from "#kube/quantity.ts";
import { StrictLabelSelector } from "#kube/selectors.ts";
import { Duration } from "#util/duration.ts";

const Count = z.int32().nonnegative();

const WaitForPodsReady = z.strictObject({
  enable: z.boolean().default(true),
  timeout: Duration.refine((timeout) => timeout > 0, "Expected a duration above 0").prefault("30m"),
  recoveryTimeout: Duration.optional(),
  blockAdmission: z.boolean().default(false),
  requeuingStrategy: z
    .strictObject({
      timestamp: z.enum(["Eviction", "Creation"]).default("Eviction"),
      backoffLimitCount: Count.optional(),
      backoffBaseSeconds: Count.default(60),
      backoffMaxSeconds: Count.default(3600),
    })
    .prefault({}),
});

const Strategy = z.enum(["LessThanOrEqualToFinalShare", "LessThanInitialShare"]);
export type Strategy = z.infer<typeof Strategy>;

const FairSharing = z.strictObject({
  preemptionStrategies: z
    .array(Strategy)
    .refine(
      (strategies) => strategies.length === 1 || strategies.join() === Strategy.options.join(),
      `Expected one strategy, or ${Strategy.options.join(" followed by ")}`,
    )
    .default(Strategy.options),
});

const Transformation = z.strictObject({
  input: z.string().min(1),
  strategy: z.enum(["Retain", "Replace"]).default("Retain"),
  outputs: ResourceList.default({}),
});

const Resources = z.strictObject({
  excludeResourcePrefixes: z.array(z.string().min(1)).default([]),
  transformations: z
    .array(Transformation)
    .refine((all) => new Set(all.map(({ input }) => input)).size === all.length, "Expected each input only once")
    .default([]),
});

/** Kueue's configuration under its own names, plus `wording`. Durations come out as milliseconds. */
export const Settings = z.strictObject({
  wording: z.enum(["current", "legacy"]).default("current"),
  namespace: DnsLabel.default("tender-system"),
  manageJobsWithoutQueueName: z.boolean().default(false),
  managedJobsNamespaceSelector: StrictLabelSelector.default({}),
  waitForPodsReady: WaitForPodsReady.prefault({}),
  fairSharing: FairSharing.optional(),
  resources: Resources.prefault({}),
  objectRetentionPolicies: z
    .strictObject({ workloads: z.strictObject({ afterFinished: Duration.optional() }).prefault({}) })
    .prefault({}),
});
export type Settings = z.infer<typeof Settings>;
