import { gzipSync } from "node:zlib";
import { loadTree } from "#engines/sync/tree/load.ts";
import { asTexts, clusterFile, inMemory, namespaceFile, ref, resource } from "./documents.ts";

export const configMap = (name, data = { mode: "fast" }, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

export function workload(kind, name, { labels = { app: name }, container = {}, ...spec } = {}) {
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "web:1", ...container }] } };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

export const RECYCLED = { annotations: { "qontract.recycle": "true" } };

/**
 * The files of a tree. Each namespace takes its document's fields, and `objects` for its manifests. Their kinds are
 * managed unless it says otherwise. `clusters` adds fields to `hub`, or other clusters.
 */
export function treeFiles(namespaces, { clusters = {}, documents = {} } = {}) {
  const files = { ...documents };
  for (const [name, fields] of Object.entries({ hub: {}, ...clusters })) {
    files[`data/${name}.yml`] = clusterFile({ name, ...fields });
  }
  for (const [name, { objects = [], entries = [], cluster = "hub", ...fields }] of Object.entries(namespaces)) {
    const paths = objects.map((_, index) => `/${name}/${index}.yml`);
    objects.forEach((object, index) => (files[`resources${paths[index]}`] = object));
    files[`data/namespaces/${name}.yml`] = namespaceFile({
      name,
      cluster: ref(`/${cluster}.yml`),
      managedResourceTypes: [...new Set(["ConfigMap", ...objects.flatMap(({ kind }) => kind ?? [])])],
      openshiftResources: [...paths.map((path) => resource(path)), ...entries],
      ...fields,
    });
  }
  return asTexts(files);
}

export const bundleOf = (namespaces, extras = {}) => loadTree(inMemory(treeFiles(namespaces, extras)));

/** The body of `POST /v1/bundles`. */
export function pushOf(tree, options = {}) {
  return { engine: "sync", bundle: gzipSync(JSON.stringify({ tree, options })).toString("base64") };
}
