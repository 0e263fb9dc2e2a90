import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { loadTree } from "#engines/sync/tree/load.ts";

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
    files[`data/${name}.yml`] = { $schema: "/openshift/cluster-1.yml", name, ...fields };
  }
  for (const [name, { objects = [], entries = [], cluster = "hub", ...fields }] of Object.entries(namespaces)) {
    const paths = objects.map((_, index) => `/${name}/${index}.yml`);
    objects.forEach((object, index) => (files[`resources${paths[index]}`] = object));
    files[`data/namespaces/${name}.yml`] = {
      $schema: "/openshift/namespace-1.yml",
      name,
      cluster: { $ref: `/${cluster}.yml` },
      managedResourceTypes: [...new Set(["ConfigMap", ...objects.flatMap(({ kind }) => kind ?? [])])],
      openshiftResources: [...paths.map((path) => ({ provider: "resource", path })), ...entries],
      ...fields,
    };
  }
  const text = (content) => (typeof content === "string" ? content : stringify(content, { version: "1.1" }));
  return Object.fromEntries(Object.entries(files).map(([path, content]) => [path, text(content)]));
}

export function bundleOf(namespaces, extras = {}) {
  const files = treeFiles(namespaces, extras);
  const documents = Object.keys(files).filter((path) => path.startsWith("data/"));
  return loadTree({ documents, read: (path) => files[path] });
}

/** Replaces what the folder holds. */
export async function writeFiles(folder, files) {
  await rm(folder, { recursive: true, force: true });
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  return folder;
}
