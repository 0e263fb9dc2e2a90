import { X509Certificate } from "node:crypto";
import { createServer } from "node:https";
import { join } from "node:path";
import * as z from "zod";
import { readTextFile } from "#clusters/text-file.ts";
import { webhook } from "#functions/webhook.ts";
import type { Ports, Urls } from "#runtime/ports.ts";
import { closeServer, listenOnLoopback, loopbackCertificate } from "./loopback.ts";
import { writePrivately } from "./data-folder.ts";
import { functionUrls, withInvocationLog } from "./lambda.ts";

const RENEW_WITHIN_MS = 365 * 86_400_000;

const Saved = z.object({ port: z.int(), cert: z.string(), key: z.string() });

interface WebhookServer {
  urls: Omit<Urls, "ingest">;
  stop(): Promise<void>;
}

/**
 * Serves the `webhook` function over TLS on loopback. The port and the certificate are kept in the data folder, so that
 * a restart answers the webhooks that the last run left registered.
 */
export async function serveWebhook(ports: Ports, data: string): Promise<WebhookServer> {
  const path = join(data, "webhook.json");
  const saved = await readSaved(path).catch(() => undefined);
  const { cert, key } = saved ?? (await loopbackCertificate("tender-webhook"));
  const handler = withInvocationLog(ports.log, "webhook", webhook(ports));
  const server = createServer({ cert, key }, functionUrls(new Map([["webhook", handler]])));
  // An API server keeps idle connections for 90 s. Closing one first could lose a review that is on its way.
  server.keepAliveTimeout = 120_000;
  const origin = await listenOnLoopback(server, saved?.port ?? 0).catch(() => listenOnLoopback(server, 0));
  const stop = () => closeServer(server);
  const port = Number(new URL(origin).port);
  try {
    if (port !== saved?.port) await writePrivately(path, JSON.stringify({ port, cert, key }));
  } catch (error) {
    await stop();
    throw error;
  }
  return { urls: { webhook: `${origin}/webhook`, webhookCa: btoa(cert) }, stop };
}

/** A file that is damaged costs nothing but a new registration, so it is replaced like a missing one. */
async function readSaved(path: string): Promise<z.infer<typeof Saved> | undefined> {
  const saved = Saved.parse(JSON.parse(await readTextFile(path)));
  return Date.parse(new X509Certificate(saved.cert).validTo) - Date.now() > RENEW_WITHIN_MS ? saved : undefined;
}
