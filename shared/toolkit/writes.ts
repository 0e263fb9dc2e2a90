import type { Update, Version } from "#contract/engine.ts";
import type { Resource } from "#kube/object.ts";
import type { Fields } from "#util/json.ts";

export function mergeWrite(resource: Resource, target: Version, body: Fields, reason: string) {
  return { verb: "merge", resource, target, body, reason } satisfies Update;
}

export function statusMergeWrite(resource: Resource, target: Version, status: Fields, reason: string) {
  return { ...mergeWrite(resource, target, { status }, reason), subresource: "status" } satisfies Update;
}
