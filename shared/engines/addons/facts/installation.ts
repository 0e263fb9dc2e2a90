import * as z from "zod";
import { Condition } from "#kube/conditions.ts";
import { Metadata, OwnerReference } from "#kube/object.ts";
import { COPIED_ANNOTATION, FOLLOWS_ANNOTATION } from "../names.ts";
import { ConfigKind, ConfigName, ConfigSpecHash, Reference, references } from "./configs.ts";
import { addOnAnnotations } from "./fleet.ts";

/** A ManagedClusterAddOn, in either version. It has its add-on's name, in the namespace named after its cluster. */
export const Installation = z.object({
  metadata: Metadata.extend({
    namespace: z.string(),
    annotations: addOnAnnotations(COPIED_ANNOTATION, FOLLOWS_ANNOTATION),
    ownerReferences: z.array(OwnerReference.extend({ blockOwnerDeletion: z.boolean().optional() })).default([]),
  }),
  spec: z.object({ configs: z.array(ConfigName).default([]) }).prefault({}),
  status: z
    .object({
      configReferences: references(
        Reference.extend({ lastAppliedConfig: ConfigSpecHash.optional(), lastObservedGeneration: z.int().default(0) }),
      ),
      conditions: z.array(Condition).default([]),
      supportedConfigs: z.array(ConfigKind).default([]),
    })
    .prefault({}),
});
export type Installation = z.infer<typeof Installation>;
export type InstallationStatus = Installation["status"];
export type ConfigReference = InstallationStatus["configReferences"][number];
