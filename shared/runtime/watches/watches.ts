import * as z from "zod";
import type { Watch } from "#contract/engine.ts";
import type { PublishedWatch } from "#journal/summary.ts";
import { digest } from "#util/json.ts";
import { type ObjectName, objectKey, type Resource, tagOf } from "#kube/object.ts";
import { formatWatchId } from "#journal/names.ts";

const schemaHashes = new WeakMap<z.ZodType, string>();
const watchIds = new WeakMap<Watch, string>();

export function schemaHash(schema: z.ZodType): string {
  const hash = schemaHashes.get(schema) ?? digest(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }));
  schemaHashes.set(schema, hash);
  return hash;
}

/** It need not name the cluster, since a bridge has only one and a scope only one in each role. */
export function watchId(watch: Watch): string {
  const known = watchIds.get(watch);
  if (known) return known;
  const { resource, schema, namespace, name, selector, metadataOnly } = watch;
  const group = resource.apiVersion.split("/").slice(0, -1);
  const selection = digest({ on: resource.on, group, namespace, name, selector }).slice(0, 10);
  const shape = digest({ apiVersion: resource.apiVersion, metadataOnly, schema: schemaHash(schema) }).slice(0, 10);
  const id = formatWatchId({ plural: resource.plural, selection, shape });
  watchIds.set(watch, id);
  return id;
}

export function publishedForm(watch: Watch): PublishedWatch {
  const { resource, schema, namespace, name, selector, metadataOnly, follows } = watch;
  const { on, apiVersion, plural, kind } = resource;
  return {
    id: watchId(watch),
    schema: schemaHash(schema),
    on,
    apiVersion,
    plural,
    kind,
    namespace,
    name,
    selector,
    metadataOnly,
    follows: follows && [...follows].sort(),
  };
}

export function isFollowed(follows: Watch["follows"], key: string): boolean {
  return follows?.has(tagOf(key)) ?? true;
}

/** Whether the watch surely sees the object. One with a selector is left to its own events. */
export function covers(watch: Watch, resource: Resource, { namespace, name }: ObjectName): boolean {
  return (
    watch.resource.on === resource.on &&
    watch.resource.apiVersion === resource.apiVersion &&
    watch.resource.plural === resource.plural &&
    watch.selector === undefined &&
    (watch.namespace ?? namespace) === namespace &&
    (watch.name ?? name) === name &&
    isFollowed(watch.follows, objectKey({ namespace, name }))
  );
}
