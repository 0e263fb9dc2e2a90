import middy from "@middy/core";
import { Batch, MAX_BATCH_BYTES } from "#clusters/bridge-protocol.ts";
import { parseBody, readBody } from "#http/body.ts";
import { signingCluster } from "#http/bridge-auth.ts";
import { answerErrors, type HttpEvent, type HttpResult, json } from "#http/errors.ts";
import { Ingester } from "#runtime/ingest.ts";
import type { Ports } from "#runtime/ports.ts";

export function ingest(ports: Ports) {
  const ingester = new Ingester(ports);
  return middy<HttpEvent, HttpResult>()
    .use(answerErrors(ports.log))
    .handler(async (event) => {
      const body = readBody(event, MAX_BATCH_BYTES);
      const cluster = await signingCluster(ports.registry, event, body);
      return json(200, await ingester.accept(cluster, parseBody(Batch, body)));
    });
}
