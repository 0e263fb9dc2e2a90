import { isTypoOf } from "#util/nearest.ts";
import type { Binding, Entry, Namespace, TokenRequest } from "../bundle.ts";
import { asMap } from "../manifests/hash.ts";
import type { Document, Documents, FieldLocation } from "./documents.ts";
import { type EntryLoader, INTEGRATION_OF } from "./entries.ts";
import type { KnownCluster, KnownNamespace, Places } from "./places.ts";
import { NamespaceContents, ResourceItem, SharedResources, TokenItem } from "./schemas.ts";

interface Tree {
  documents: Documents;
  places: Places;
  entries: EntryLoader;
  /** Counts an entry towards the limits of the whole tree. */
  admit(entry: Entry): void;
}

type Item = FieldLocation & { value: unknown };

export function disabledOn({ disable }: KnownCluster): string[] {
  return (disable?.integrations ?? []).map((name) => name.replaceAll("_", "-"));
}

/** Undefined where its document cannot be used, which is reported. */
export function loadNamespace(tree: Tree, known: KnownNamespace, roleBindings: Binding[]): Namespace | undefined {
  const { document, cluster: _cluster, ...identity } = known;
  const contents = known.delete ? NamespaceContents.parse({}) : tree.documents.read(NamespaceContents, document);
  if (!contents) return undefined;
  if (!known.delete) checkSpelling(tree.documents, document, known);

  const shared = contents.sharedResources.flatMap((reference, index) => {
    const found = tree.documents.follow(reference, "sharedResources", { document, field: ["sharedResources", index] });
    if (found) checkSpelling(tree.documents, found, known);
    const lists = found && tree.documents.read(SharedResources, found);
    return lists ? [{ ...lists, document: found }] : [];
  });
  const itemsOf = (key: keyof typeof SharedResources.shape): Item[] =>
    [{ ...contents, document }, ...shared].flatMap((holder) =>
      holder[key].map((value, index) => ({ value, document: holder.document, field: [key, index] })),
    );

  const idle = [
    ...disabledOn(known.cluster),
    ...(contents.managedResourceTypes.length > 0 ? [] : ["openshift-resources"]),
  ];
  return {
    ...identity,
    source: document.sourceOf(["name"]),
    managedRoles: known.managedRoles && !known.delete,
    managedKinds: contents.managedResourceTypes,
    managedNames: contents.managedResourceNames,
    kindOverrides: contents.managedResourceTypeOverrides,
    entries: itemsOf("openshiftResources").flatMap((item) => loadEntries(tree, known, item, idle)),
    tokens: itemsOf("openshiftServiceAccountTokens").flatMap((item) => loadToken(tree, known, item) ?? []),
    roleBindings,
  };
}

/** Unknown keys are passed over, so a mistyped `openshiftResources` would otherwise read as the removal of them all. */
function checkSpelling(documents: Documents, { fields, sourceOf }: Document, namespace: KnownNamespace): void {
  for (const key of Object.keys(NamespaceContents.shape).filter((known) => !(known in fields))) {
    const slip = Object.keys(fields).find((typed) => isTypoOf(typed, key));
    if (slip) documents.report(sourceOf([slip]), `Unknown key ${slip}. Did you mean ${key}?`, placeOf(namespace));
  }
}

const placeOf = ({ cluster, name }: KnownNamespace) => ({ cluster: cluster.name, namespace: name });

/** An integration that is idle in a namespace provides no object there, so it cannot fail to. */
function loadEntries(tree: Tree, namespace: KnownNamespace, written: Item, idle: readonly string[]): Entry[] {
  const item = tree.documents.check(ResourceItem, written.value, written, placeOf(namespace));
  if (!item) return [];
  const resource = { ...asMap(written.value), namespace: { $ref: namespace.document.path } };
  const loaded = tree.entries.load(item, resource, written.document.sourceOf(written.field));
  if (Array.isArray(loaded)) {
    for (const entry of loaded) tree.admit(entry);
    return loaded;
  }
  const isIdle = idle.includes(INTEGRATION_OF[item.provider].replace("_", "-"));
  if (loaded && !isIdle) tree.documents.report(loaded.source, loaded.message, placeOf(namespace));
  return [];
}

function loadToken({ documents, places }: Tree, namespace: KnownNamespace, written: Item): TokenRequest | undefined {
  const { document, field } = written;
  const item = documents.check(TokenItem, written.value, written, placeOf(namespace));
  const from = item && places.namespaceAt(item.namespace, { document, field: [...field, "namespace"] });
  if (!from) return undefined;
  const { serviceAccountName: serviceAccount, name = `${from.cluster.name}-${from.name}-${serviceAccount}` } = item;
  return { name, from: placeOf(from), serviceAccount, source: document.sourceOf(field) };
}
