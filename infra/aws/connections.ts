import type { SSMClient } from "@aws-sdk/client-ssm";
import { Connection } from "#clusters/connection.ts";
import { parseKubeconfig } from "#clusters/kubeconfig.ts";
import { messageOf } from "#kube/errors.ts";
import { cached, readKubeconfig } from "./parameters.ts";

/** Keeps a cluster's connection for as long as its kubeconfig stays the same. */
export function connections(ssm: SSMClient, prefix: string): (cluster: string) => Promise<Connection> {
  const connectors = new Map<string, () => Promise<Connection>>();
  const connectorFor = (cluster: string) => {
    let last: { text: string; connection: Connection } | undefined;
    return cached(async () => {
      try {
        const text = await readKubeconfig(ssm, prefix, cluster);
        if (last?.text !== text) last = { text, connection: new Connection(parseKubeconfig(text)) };
        return last.connection;
      } catch (cause) {
        const where = `${prefix}/kubeconfigs/${cluster}`;
        throw new Error(`Cannot use the kubeconfig in ${where}: ${messageOf(cause)}. Correct that parameter.`, {
          cause,
        });
      }
    });
  };
  return (cluster) => {
    const connect = connectors.get(cluster) ?? connectorFor(cluster);
    connectors.set(cluster, connect);
    return connect();
  };
}
