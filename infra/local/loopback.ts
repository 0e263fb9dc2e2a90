import { once } from "node:events";
import type { Server } from "node:http";
import { Server as TlsServer } from "node:https";
import type { AddressInfo } from "node:net";

export const LOOPBACK = "127.0.0.1";

/** Answers with the server's URL. Port 0 takes a free one. */
export async function listenOnLoopback(server: Server, port: number): Promise<string> {
  await once(server.listen(port, LOOPBACK), "listening");
  return `${server instanceof TlsServer ? "https" : "http"}://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}

export function closeServer(server: Server): Promise<void> {
  return new Promise((resolve) => {
    server.close(() => resolve());
    server.closeAllConnections();
  });
}
