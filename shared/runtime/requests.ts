import { APPLY_PATCH, type ApiRequest, MERGE_PATCH, pathOf } from "#clusters/api.ts";
import type { Update, Write } from "#engine";
import { withoutTimestamps } from "#kube/content.ts";
import { digest, isRecord, type Json } from "#kube/json.ts";

const DEFAULT_MANAGER = "tender";

/** Every write to an existing object is conditional on the version that it was decided on. */
export function requestFor(write: Write): ApiRequest {
  const { resource, manager = DEFAULT_MANAGER } = write;
  const { namespace, name } = write.target;
  if (write.verb === "delete") {
    const { uid, resourceVersion } = write.target;
    const body = { preconditions: { uid, resourceVersion }, propagationPolicy: "Background" };
    return { method: "DELETE", path: pathOf(resource, write.target), body };
  }

  const { apiVersion, kind } = resource;
  const metadata = { ...(isRecord(write.body.metadata) && write.body.metadata), namespace, name };
  const query = { fieldManager: manager };
  if (write.verb === "create") {
    const body = { ...write.body, apiVersion, kind, metadata };
    return { method: "POST", path: pathOf(resource, { namespace }), query, body };
  }

  // An apply with only a version would create a missing object, and a uid alone is ignored on a custom status.
  const { uid, resourceVersion } = write.target;
  const body = { ...write.body, apiVersion, kind, metadata: { ...metadata, uid, resourceVersion } };
  const path = pathOf(resource, write.target, write.subresource);
  return write.verb === "apply"
    ? { method: "PATCH", path, query: { ...query, force: "true" }, body, contentType: APPLY_PATCH }
    : { method: "PATCH", path, query, body, contentType: MERGE_PATCH };
}

/** Equal for two writes that ask the same of one object, whenever they are made. */
export function writeHash(write: Write): string {
  const uid = write.verb === "create" ? undefined : write.target.uid;
  return digest([write.verb, uid, write.verb === "delete" ? undefined : withoutTimestamps(write.body)]);
}

export type ClaimWrite = Update & { spends: Json };

export function isClaim(write: Write): write is ClaimWrite {
  return "spends" in write && write.spends !== undefined;
}
