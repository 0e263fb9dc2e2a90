import { once } from "node:events";
import { createServer } from "node:http";
import { Connection } from "#clusters/connection.ts";
import { messageOf } from "#util/errors.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { structuredLog } from "#runtime/log.ts";
import { Bridge } from "./bridge.ts";
import { health } from "./health.ts";
import { readKey, serviceAccount } from "./mounts.ts";
import { bridgeSettings, FINISH_SECONDS } from "./settings.ts";

const log = structuredLog();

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
  const told = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  log.info("The bridge has started", { cluster, ingestUrl, health: server.address() });

  await told;
  await bridge.finish(FINISH_SECONDS * 1000);
  api.close();
  server.close().closeAllConnections();
  log.info("The bridge has stopped", { cluster });
}

await run().catch((error: unknown) => {
  log.error("The bridge cannot start", { cause: messageOf(error) });
  process.exitCode = 2;
});
