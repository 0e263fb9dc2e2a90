import { createHash } from "node:crypto";
import * as z from "zod";
import { compareText } from "#util/json.ts";

export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Its objects hold no Secret data or environment values, so what a server says about one may be kept. */
  quotable?: boolean;
  /** It is on the hub of the scope's cluster, which only an engine that runs on members has. */
  on?: "hub";
}

export interface ObjectName {
  namespace?: string;
  name: string;
}

export const ObjectRef = z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() });
export type ObjectRef = z.infer<typeof ObjectRef>;

export function refOf({ kind }: Pick<Resource, "kind">, { namespace, name }: ObjectName): ObjectRef {
  return namespace ? { kind, namespace, name } : { kind, name };
}

/** What every fact keeps. An engine extends it with the labels and annotations that it reads, and no others. */
export const Metadata = z.object({
  name: z.string().min(1),
  namespace: z.string().optional(),
  uid: z.string(),
  resourceVersion: z.string().min(1),
  generation: z.int().optional(),
  creationTimestamp: z.string().optional(),
  deletionTimestamp: z.string().optional(),
  finalizers: z.array(z.string()).optional(),
});
export type Metadata = z.infer<typeof Metadata>;

/** The fields of `metadata` that the API server fills in on every object. */
export const SET_AT_CREATION = ["uid", "resourceVersion", "generation", "selfLink", "creationTimestamp"];

/** The API server's limit for the keys and values of an object's annotations together. */
export const MAX_ANNOTATION_BYTES = 262_144;

export const OwnerReference = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
});
export type OwnerReference = z.infer<typeof OwnerReference>;

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function objectKey({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Stands for an object key where thousands must fit one record, however long their names are. */
export function tagOf(key: string): string {
  return createHash("sha256").update(key).digest("base64url").slice(0, 8);
}

/** How notes, logs and errors name an object: `Workload/team-a/train`. */
export function describeObject({ kind }: Pick<Resource, "kind">, name: ObjectName): string {
  return `${kind}/${objectKey(name)}`;
}

export function describeRef(ref: ObjectRef): string {
  return describeObject(ref, ref);
}

/** Empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** Resource versions are decimals of any length, comparable within one resource. */
export function compareVersions(a: string, b: string): number {
  return a.length - b.length || compareText(a, b);
}

/** A list that a client may leave out or send as null. */
export function nullableList<Item extends z.ZodType>(item: Item) {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}
