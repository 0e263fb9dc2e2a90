import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { Connection } from "#clusters/connection.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { structuredLog } from "#runtime/log.ts";
import { messageOf } from "#util/errors.ts";
import { Bridge } from "./bridge.ts";
import { readKey, serviceAccount } from "./mounts.ts";
import { bridgeSettings, FINISH_SECONDS, LIVE_PATH, READY_PATH } from "./settings.ts";

const log = structuredLog();

function health(bridge: Bridge): RequestListener {
  return ({ url }, response) => {
    const answer = (status: number, text: string) =>
      response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(`${text}\n`);
    if (url === LIVE_PATH) answer(200, "ok");
    else if (url !== READY_PATH) answer(404, `No such path. The paths are ${LIVE_PATH} and ${READY_PATH}.`);
    else if (bridge.problem !== undefined) answer(503, `not ready: ${bridge.problem}`);
    else answer(200, `ok: ${bridge.acknowledgedWatches.size} watches run`);
  };
}

async function run(): Promise<void> {
  const settings = bridgeSettings(process.env);
  const { TENDER_CLUSTER: cluster, TENDER_INGEST_URL: ingestUrl } = settings;
  const key = () => readKey(settings.TENDER_BRIDGE_KEY_FILE);
  const credentials = serviceAccount(settings);
  // A missing mount fails now, where `kubectl get pods` shows it.
  await Promise.all([key(), credentials.applyToHTTPSOptions({})]);
  const server = createServer().listen(settings.TENDER_HEALTH_PORT, settings.TENDER_HEALTH_ADDRESS);
  await once(server, "listening");

  const api = new Connection(credentials);
  const bridge = new Bridge({ cluster, key, ingestUrl, api, clock, log });
  server.on("request", health(bridge));
  const signalled = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  log.info("The bridge has started", { cluster, ingestUrl, health: server.address() });

  await signalled;
  await bridge.finish(FINISH_SECONDS * 1000);
  api.close();
  server.close().closeAllConnections();
  log.info("The bridge has stopped", { cluster });
}

await run().catch((error: unknown) => {
  log.error("The bridge cannot start", { cause: messageOf(error) });
  process.exitCode = 2;
});
