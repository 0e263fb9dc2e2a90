import * as z from "zod";

const Era = z.enum(["current", "legacy"]);

/** How a placement's progress is reported. Neither setting changes which cluster is updated when. */
export const Settings = z.strictObject({
  /** By default, legacy on a hub that serves only v1alpha1. */
  wording: Era.optional(),
  counting: Era.default("current"),
});
export type Settings = z.infer<typeof Settings>;
