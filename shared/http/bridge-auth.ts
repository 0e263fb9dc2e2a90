import { CLUSTER_HEADER, isSignedWith } from "#clusters/bridge-protocol.ts";
import type { ClusterRecord } from "#clusters/registry.ts";
import { clusterWithKey, type KeyPorts } from "#runtime/ingest/keys.ts";
import { HttpError, type HttpEvent } from "./errors.ts";

/** The cluster whose key signed the body. Every refusal reads alike, so it does not tell which clusters exist. */
export async function signingCluster(ports: KeyPorts, event: HttpEvent, body: Buffer): Promise<ClusterRecord> {
  const headers = Object.fromEntries(Object.entries(event.headers).map(([name, value = ""]) => [name, value]));
  const cluster = await clusterWithKey(ports, headers[CLUSTER_HEADER], (key) => isSignedWith(key, body, headers));
  if (cluster) return cluster;
  throw new HttpError(
    401,
    `The batch is unsigned, wrongly signed or more than five minutes old. Check the ${CLUSTER_HEADER} header, the bridge's key and its clock.`,
  );
}
