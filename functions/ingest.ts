import middy from "@middy/core";
import { Batch, CLUSTER_HEADER, isSignedWith, MAX_BATCH_BYTES } from "#clusters/bridge-protocol.ts";
import type { ClusterRecord } from "#clusters/registry.ts";
import { parseEvents, readBody } from "#http/body.ts";
import { answerErrors, HttpError, type HttpEvent, type HttpResult, json } from "#http/errors.ts";
import { isCloudEvent, readBusEvent, readCloudEvent } from "#http/relays.ts";
import { Ingester } from "#runtime/ingest/ingest.ts";
import { clusterWithKey, type KeyPorts } from "#runtime/ingest/keys.ts";
import type { Ports } from "#runtime/ports.ts";

export function ingest(ports: Ports) {
  const ingester = new Ingester(ports);
  return middy<HttpEvent, HttpResult>()
    .use(answerErrors(ports.log))
    .handler(async (event) => {
      const body = readBody(event, MAX_BATCH_BYTES);
      if (isCloudEvent(event)) {
        const { cluster, relayed } = await readCloudEvent(ports, event, body);
        await ingester.acceptRelayed(cluster, relayed);
        // A Knative broker takes any body in a reply for a new event.
        return { statusCode: 202 };
      }
      const cluster = await signingCluster(ports, event, body);
      return json(200, await ingester.accept(cluster, parseEvents(Batch, body)));
    });
}

/** EventBridge reads no reply, so a refusal is thrown: Lambda tries twice more, and counts an error. */
export function ingestFromBus(ports: Ports) {
  const ingester = new Ingester(ports);
  return middy<unknown, void>().handler(async (event) => {
    const { cluster, relayed } = await readBusEvent(ports, event);
    await ingester.acceptRelayed(cluster, relayed);
  });
}

/** The cluster whose key signed the body. Every refusal reads alike, so it does not tell which clusters exist. */
async function signingCluster(ports: KeyPorts, event: HttpEvent, body: Buffer): Promise<ClusterRecord> {
  const headers = Object.fromEntries(Object.entries(event.headers).map(([name, value = ""]) => [name, value]));
  const cluster = await clusterWithKey(ports, headers[CLUSTER_HEADER], (key) => isSignedWith(key, body, headers));
  if (cluster) return cluster;
  throw new HttpError(
    401,
    `The batch is unsigned, wrongly signed or more than five minutes old. Check the ${CLUSTER_HEADER} header, the bridge's key and its clock.`,
  );
}
