import { dirname, resolve } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf, SetupError } from "#kube/errors.ts";
import { isRecord } from "#kube/json.ts";
import { parseOneDocument } from "#kube/yaml.ts";
import { readTextFile } from "./text-file.ts";

export function parseKubeconfig(text: string): KubeConfig {
  const document = parseOneDocument(text);
  if (!isRecord(document) || !document.clusters) throw new Error("it lists no clusters");
  const config = new KubeConfig();
  config.loadFromString(JSON.stringify(document));

  const name = config.getCurrentContext();
  if (!name) throw new Error("it has no current-context");
  if (!config.getContextObject(name)) throw new Error(`its current-context "${name}" is not among its contexts`);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error(`its context "${name}" names a cluster that it does not list`);
  if (!config.getCurrentUser()) throw new Error(`its context "${name}" names a user that it does not list`);
  if (!URL.canParse(cluster.server) || !/^https?:/.test(cluster.server)) {
    throw new Error(`the server of its cluster "${cluster.name}" is not an HTTP(S) URL`);
  }
  return config;
}

export async function loadKubeconfig(path: string): Promise<KubeConfig> {
  try {
    const config = parseKubeconfig(await readTextFile(path));
    config.makePathsAbsolute(dirname(resolve(path)));
    // Fails now, not at the first request, where a certificate file or a credential plugin is missing.
    await config.applyToHTTPSOptions({});
    return config;
  } catch (cause) {
    throw new SetupError(
      `Cannot use the kubeconfig ${path}: ${messageOf(cause)}. Give a UTF-8 file that works with kubectl --kubeconfig.`,
      { cause },
    );
  }
}
