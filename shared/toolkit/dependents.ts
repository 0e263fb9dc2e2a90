import * as z from "zod";
import type { ClusterIo, Served } from "#contract/engine.ts";
import { keepMark } from "#kube/keep.ts";
import { describeObject, type Resource } from "#kube/object.ts";
import { parseAnswer, valueOf } from "./answers.ts";

// Deleting a Namespace, a CRD or an owner deletes other objects with it.

type Reader = Pick<ClusterIo, "discoverAll" | "list">;

const Metadata = z.looseObject({
  name: z.string(),
  namespace: z.string().optional(),
  ownerReferences: z.array(z.object({ uid: z.string() })).optional(),
});
const Items = z.array(z.object({ metadata: Metadata }));

/** The credentials may not list the kind, or it has just gone. */
const NOT_LISTABLE = new Set([403, 404, 405]);

/** Whether deleting this Namespace or CRD would delete the objects of that resource and namespace with it. */
export function contains(container: Resource, name: string, resource: Resource, namespace?: string): boolean {
  if (isNamespace(container)) return namespace === name;
  return isDefinition(container) && name === `${resource.plural}.${resource.apiVersion.split("/")[0]}`;
}

/** Describes an object that is marked to be kept, and that deleting this Namespace or CRD would delete too. */
export async function findKeptContent(io: Reader, container: Resource, name: string): Promise<string | undefined> {
  if (!isNamespace(container) && !isDefinition(container)) return undefined;
  const namespace = isNamespace(container) ? name : undefined;
  const isContained = (resource: Served) => contains(container, name, resource, resource.namespaced ? name : "");
  for await (const { resource, metadata } of listEach(io, isContained, namespace)) {
    if (keepMark(metadata)) return `${describeObject(resource, metadata)}, which has ${keepMark(metadata)}`;
  }
  return undefined;
}

/** Whether any object in the cluster names this owner. It lists every kind, so it is for rare cases. */
export async function hasDependents(io: Reader, uid: string): Promise<boolean> {
  for await (const { metadata } of listEach(io, () => true)) {
    if (metadata.ownerReferences?.some((owner) => owner.uid === uid)) return true;
  }
  return false;
}

async function* listEach(io: Reader, isWanted: (resource: Served) => boolean, namespace?: string) {
  for (const resource of valueOf(await io.discoverAll(), "Cannot tell which kinds the cluster serves")) {
    if (resource.kind === "Event" || !isWanted(resource)) continue;
    const answer = await io.list(resource, { namespace, metadataOnly: true });
    if (!answer.ok && NOT_LISTABLE.has(answer.status)) continue;
    for (const { metadata } of parseAnswer(Items, answer, `Cannot list ${resource.plural}`))
      yield { resource, metadata };
  }
}

function isNamespace({ apiVersion, plural }: Resource): boolean {
  return apiVersion === "v1" && plural === "namespaces";
}

function isDefinition({ apiVersion, plural }: Resource): boolean {
  return apiVersion.startsWith("apiextensions.k8s.io/") && plural === "customresourcedefinitions";
}
