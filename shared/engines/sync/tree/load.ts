import { count } from "#jinja/limits.ts";
import { SetupError } from "#util/errors.ts";
import { groupBy } from "#util/group-by.ts";
import { compareText, digest } from "#util/json.ts";
import type { Binding, Bundle, Cluster, Entry, Namespace } from "../bundle.ts";
import { LIMITS } from "../limits.ts";
import { Documents, type TreeFiles, type TreeOptions } from "./documents.ts";
import { EntryLoader } from "./entries.ts";
import { bindingsOf, readGrants } from "./grants.ts";
import { disabledOn, loadNamespace } from "./namespaces.ts";
import { type KnownCluster, type KnownNamespace, Places } from "./places.ts";

/** What is wrong with a file is one of the bundle's problems. Only a tree that is too large as a whole throws. */
export function loadTree(files: TreeFiles, options: TreeOptions = {}): Bundle {
  const documents = new Documents(files);
  const places = new Places(documents);
  const tree = { documents, places, entries: new EntryLoader(documents, options.repoUrl), admit: sizeGuard() };
  const grants = groupBy(readGrants(documents, places, options), ({ namespace, cluster }) => namespace ?? cluster);
  const namespaces = groupBy(places.namespaces, ({ cluster }) => cluster);

  function bindingsIn(place: KnownCluster | KnownNamespace): Binding[] {
    const bindings = grants.get(place)?.flatMap(bindingsOf) ?? [];
    for (const binding of bindings) tree.admit(binding);
    return bindings;
  }

  const twiceDefined = (known: KnownCluster, files: string) =>
    documents.report(
      known.document.sourceOf(["name"]),
      `Found multiple definitions for the cluster ${known.name}: ${files}`,
    );

  const clusters = definedOnce(places.clusters, twiceDefined).map((cluster) => {
    const kept = definedOnce(namespaces.get(cluster) ?? [], ({ name, document }, files) => {
      const message = `Found multiple definitions for the namespace ${cluster.name}/${name}: ${files}`;
      documents.report(document.sourceOf(["name"]), message, { cluster: cluster.name, namespace: name });
    });
    const loaded = kept.flatMap((namespace) => loadNamespace(tree, namespace, bindingsIn(namespace)) ?? []);
    return clusterOf(cluster, loaded, bindingsIn(cluster));
  });
  documents.checkUntyped();
  // More likely a wrong folder or a failed checkout than a tree that is meant to manage nothing.
  if (clusters.length === 0 && documents.problems.length === 0) {
    documents.report({ file: "data" }, "expected one of clusters or namespaces. No document has the $schema of either");
  }

  const contents = { format: 1 as const, clusters, problems: documents.problems };
  return { ...contents, digest: digest(contents) };
}

function clusterOf(known: KnownCluster, namespaces: Namespace[], clusterRoleBindings: Binding[]): Cluster {
  const { document, auth: _auth, disable: _disable, ...settings } = known;
  const source = document.sourceOf(["name"]);
  return { ...settings, source, disabledIntegrations: disabledOn(known), clusterRoleBindings, namespaces };
}

/** Those that have a name to themselves, in its order. */
function definedOnce<T extends KnownCluster | KnownNamespace>(
  all: readonly T[],
  report: (first: T, files: string) => void,
): T[] {
  const byName = [...groupBy(all, ({ name }) => name)].sort(([a], [b]) => compareText(a, b));
  return byName.flatMap(([, same]) => {
    const [first] = same;
    if (!first || same.length === 1) return same;
    report(first, same.map(({ document }) => `data${document.path}`).join(", "));
    return [];
  });
}

/** A shared file counts in each of its namespaces, so a small tree can declare a great deal. */
function sizeGuard(): (object: Entry | Binding) => void {
  let [objects, characters] = [0, 0];
  return (object) => {
    if ("form" in object)
      characters +=
        object.form === "template" ? object.template.length + object.context.length : object.manifest.length;
    if (++objects > LIMITS.objects || characters > LIMITS.treeCharacters) {
      const limits = `${count(LIMITS.objects)} objects or ${count(LIMITS.treeCharacters)} characters`;
      throw new SetupError(`The tree declares more than the limit of ${limits}. Split it, for instance by cluster.`);
    }
  };
}
