import type { Create, Note } from "#contract/engine.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import type { AddOn } from "../facts/add-on.ts";
import type { Model } from "../model.ts";
import type { Graph } from "../rollout/graph.ts";
import { servedSpec } from "../versions.ts";
import { annotationPatch, withOwner } from "./metadata.ts";

interface Installs {
  writes: Create[];
  notes: Note[];
  /** The clusters whose installation is about to exist. */
  arriving: Set<string>;
}

/** Installs the add-on on every selected cluster at once. The rollout decides only when each gets its configs. */
export function install(addOn: AddOn, graph: Graph, model: Model): Installs {
  const { resource } = model.watches.installations;
  const { name } = addOn.metadata;
  const writes: Create[] = [];
  const notes: Note[] = [];
  const arriving = new Set<string>();
  for (const [cluster, placement] of vacancies(addOn, graph, model)) {
    const target = { namespace: cluster, name };
    if (model.clusters.has(cluster)) {
      const annotations = annotationPatch(cluster, {}, graph, model);
      const metadata = { ownerReferences: withOwner([], addOn, model), annotations };
      const body = { metadata, spec: servedSpec(resource, annotations) };
      writes.push({
        verb: "create",
        resource,
        target,
        body,
        reason: `Install it: placement ${placement} selects its cluster`,
      });
      if (!model.isBackingOff(target)) arriving.add(cluster);
    } else {
      const message = `Placement ${placement} selects ${cluster}, but there is no such ManagedCluster. It is installed once there is.`;
      notes.push({ subject: describeObject(resource, target), reason: "ClusterNotFound", message });
    }
  }
  return { writes, notes, arriving };
}

/** Each cluster that lacks the add-on, with a placement that wants it there. */
function vacancies({ metadata }: AddOn, { nodes, installed }: Graph, model: Model): Map<string, string> {
  const vacant = new Map<string, string>();
  // The garbage collector may be removing the installations, and waits for each.
  if (metadata.deletionTimestamp) return vacant;
  const exists = (cluster: string) =>
    installed.has(cluster) || model.unreadableKeys.has(objectKey({ namespace: cluster, name: metadata.name }));
  for (const { selection } of nodes.filter((node) => node.selection.placement)) {
    for (const cluster of selection.clusters) if (!exists(cluster)) vacant.set(cluster, selection.key);
  }
  return vacant;
}
