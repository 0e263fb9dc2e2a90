import type { Update } from "#contract/engine.ts";
import { sameContent } from "#kube/content.ts";
import { type AddOn, isManaged, isPlaced } from "../facts/add-on.ts";
import { parseTextMap, type TextMap } from "../facts/annotations.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import { COPIED_ANNOTATION, FOLLOWS_ANNOTATION, GROUP } from "../names.ts";
import type { Graph } from "../rollout/graph.ts";
import { servedSpec } from "../versions.ts";

type Owners = Installation["metadata"]["ownerReferences"];
/** As a merge patch, in which null removes. */
type AnnotationPatch = Record<string, string | null>;

/** Keeps an installation's owner and annotations up to date. */
export function metadataWrite(
  addOn: AddOn,
  { metadata }: Installation,
  graph: Graph,
  model: Model,
): Update | undefined {
  const needsOwner = isManaged(addOn) && !metadata.ownerReferences.some((owner) => isOwner(owner, addOn, model));
  const ownerReferences = needsOwner ? withOwner(metadata.ownerReferences, addOn, model) : undefined;
  const annotations = isPlaced(addOn) ? annotationPatch(metadata.namespace, metadata.annotations, graph, model) : {};
  if (!ownerReferences && Object.keys(annotations).length === 0) return undefined;

  const { resource } = model.watches.installations;
  return {
    verb: "merge",
    resource,
    target: metadata,
    body: { metadata: { ownerReferences, annotations }, spec: servedSpec(resource, annotations) },
    reason: ownerReferences ? "Make its add-on its owner" : "Update its annotations from its cluster and placement",
  };
}

function isOwner(owner: Owners[number], { metadata }: AddOn, model: Model): boolean {
  const isCurrent = owner.uid === metadata.uid && owner.apiVersion === model.watches.addOns.resource.apiVersion;
  return isCurrent && owner.controller === true && owner.blockOwnerDeletion === true;
}

export function withOwner(owners: Owners, { metadata: { name, uid } }: AddOn, model: Model): Owners {
  const { apiVersion, kind } = model.watches.addOns.resource;
  const owner = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
  const index = owners.findIndex(
    (one) => one.kind === kind && one.name === name && one.apiVersion.startsWith(`${GROUP}/`),
  );
  return index < 0 ? [...owners, owner] : owners.with(index, owner);
}

export function annotationPatch(cluster: string, own: TextMap, graph: Graph, model: Model): AnnotationPatch {
  const wanted = model.clusters.get(cluster)?.metadata.annotations;
  return { ...(wanted && copyChanges(own[COPIED_ANNOTATION], wanted)), ...recordHome(cluster, own, graph) };
}

/** Only what came from the cluster is ever removed. */
function copyChanges(record: string | undefined, wanted: TextMap): AnnotationPatch {
  const copied = record === undefined ? {} : (parseTextMap(record) ?? {});
  if (sameContent(copied, wanted)) return {};
  const removals = Object.keys(copied).filter((key) => key.startsWith(GROUP));
  return {
    ...Object.fromEntries(removals.map((key) => [key, null])),
    ...wanted,
    [COPIED_ANNOTATION]: Object.keys(wanted).length > 0 ? JSON.stringify(wanted) : null,
  };
}

/** Without the record, a cluster between two pages of one placement would seem to belong to an earlier one. */
function recordHome(cluster: string, own: TextMap, { homes, shared, strays }: Graph): AnnotationPatch {
  const home = homes.get(cluster)?.selection.key;
  const recorded = own[FOLLOWS_ANNOTATION];
  if (home === undefined || home === recorded || strays.has(cluster)) return {};
  if (shared.has(cluster)) return { [FOLLOWS_ANNOTATION]: home };
  return recorded === undefined ? {} : { [FOLLOWS_ANNOTATION]: null };
}
