import * as z from "zod";
import { isRecord } from "#kube/json.ts";

export const ResourceVersion = z.string().min(1).max(64);

/** The least that identifies one version of an object. Whether the rest is readable is for its schema to say. */
export const LiveObject = z.looseObject({
  metadata: z.looseObject({
    name: z.string().min(1).max(1000),
    namespace: z.string().max(253).optional(),
    resourceVersion: ResourceVersion,
  }),
});
export type LiveObject = z.infer<typeof LiveObject>;

/** Drops what no engine reads: `managedFields` is large, and a last-applied annotation can hold a Secret's data. */
export function withoutBookkeeping(object: LiveObject): LiveObject {
  const { managedFields: _, ...metadata } = object.metadata;
  if (isRecord(metadata.annotations)) {
    const kept = Object.entries(metadata.annotations).filter(([key]) => !key.endsWith("/last-applied-configuration"));
    metadata.annotations = Object.fromEntries(kept);
  }
  return { ...object, metadata };
}
