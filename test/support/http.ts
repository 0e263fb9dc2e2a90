import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Connection } from "#clusters/connection.ts";
import { parseKubeconfig } from "#clusters/kubeconfig.ts";
import { closeServer, listenOnLoopback } from "#infra/local/loopback.ts";

/** A server for one test. `handle` gets the request with its body, and answers with JSON unless it returns nothing. */
export async function testServer(handle) {
  const server = createServer((request, response) => {
    void text(request).then(async (body) => {
      const reply = await handle(
        { url: request.url, method: request.method, headers: request.headers, body },
        response,
      );
      if (reply)
        response.writeHead(reply.status ?? 200, { "content-type": "application/json" }).end(JSON.stringify(reply.body));
    });
  });
  onTestFinished(() => closeServer(server));
  return listenOnLoopback(server, 0);
}

export function kubeconfigFor(server) {
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    clusters: [{ name: "test", cluster: { server, "insecure-skip-tls-verify": true } }],
    users: [{ name: "test", user: { token: "canary" } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
  };
}

export function connectionTo(server) {
  const connection = new Connection(parseKubeconfig(JSON.stringify(kubeconfigFor(server))));
  onTestFinished(() => connection.close());
  return connection;
}
