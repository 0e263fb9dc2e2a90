import * as z from "zod";
import { cutBelow, isRecord, nestsDeeperThan, parseJson } from "#util/json.ts";

/** An API server takes 10,000 levels, which is more than the stack holds. */
export const MAX_NESTING = 1000;
/** More than a list, a watch event or a batch puts around an object. */
const ENVELOPE_LEVELS = 8;
export const TOO_DEEP = `it is nested more than ${MAX_NESTING} levels deep`;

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

/** Parses a list, an event or a batch of objects. An object that is too deep is cut, but still counts as too deep. An error quotes no text. */
export function parseCarrier(text: string): unknown {
  try {
    return parseJson(cutBelow(MAX_NESTING + ENVELOPE_LEVELS, text));
  } catch {
    throw new Error("the answer is not valid JSON");
  }
}

export function isTooDeep(object: unknown): boolean {
  return nestsDeeperThan(MAX_NESTING, object);
}

/** Drops what no engine reads: `managedFields` is large, and a last-applied annotation can hold a Secret's data. */
export function withoutBookkeeping(object: LiveObject): LiveObject {
  const { managedFields: _, ...metadata } = object.metadata;
  if (isRecord(metadata.annotations)) {
    const kept = Object.entries(metadata.annotations).filter(([key]) => !key.endsWith("/last-applied-configuration"));
    metadata.annotations = Object.fromEntries(kept);
  }
  return { ...object, metadata };
}
