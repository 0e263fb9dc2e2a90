import * as z from "zod";
import type { ClusterIo } from "#contract/engine.ts";
import { keepMark } from "#kube/keep.ts";
import { describeObject, type Resource } from "#kube/object.ts";
import { parseAnswer, valueOf } from "./answers.ts";

type Reader = Pick<ClusterIo, "discoverAll" | "list">;

const Items = z.array(z.object({ metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }) }));

/** Some served kinds, such as TokenReview, cannot be listed. */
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
  for (const resource of valueOf(await io.discoverAll(), "Cannot tell which kinds the cluster serves")) {
    if (resource.kind === "Event" || !contains(container, name, resource, resource.namespaced ? name : "")) continue;
    const answer = await io.list(resource, { namespace, metadataOnly: true });
    if (!answer.ok && NOT_LISTABLE.has(answer.status)) continue;
    const items = parseAnswer(Items, answer, `Cannot list ${resource.plural}`);
    const kept = items.find(({ metadata }) => keepMark(metadata));
    if (kept) return `${describeObject(resource, kept.metadata)}, which has ${keepMark(kept.metadata)}`;
  }
  return undefined;
}

function isNamespace({ apiVersion, plural }: Resource): boolean {
  return apiVersion === "v1" && plural === "namespaces";
}

function isDefinition({ apiVersion, plural }: Resource): boolean {
  return apiVersion.startsWith("apiextensions.k8s.io/") && plural === "customresourcedefinitions";
}
