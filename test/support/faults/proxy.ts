import { request as httpsRequest } from "node:https";
import { pipeline } from "node:stream/promises";
import { loadKubeconfig } from "#clusters/kubeconfig.ts";
import { kubeconfigFor, testServer } from "#test/support/http.ts";
import { tempFile } from "#test/support/temp.ts";

/**
 * Stands between a host and a sandbox's API server. `proxy.handle` gets each exchange, and by default passes it on.
 * It may also hang up, throttle, land the request unanswered, or pass the answer through stages of its own.
 */
export async function faultyProxy(sandbox) {
  const config = await loadKubeconfig(sandbox.kubeconfig);
  const credentials = {};
  await config.applyToHTTPSOptions(credentials);
  const proxy = { kubeconfig: "", handle: (exchange) => exchange.pass() };

  function send({ url: path, method, headers, body }) {
    const { authorization: _token, host: _host, ...given } = headers;
    const options = { ...credentials, path, method, headers: { ...given, ...credentials.headers } };
    return new Promise((resolve, reject) => {
      httpsRequest(config.getCurrentCluster().server, options, resolve).on("error", reject).end(body);
    });
  }

  const server = await testServer(async (request, response) => {
    const exchange = {
      ...request,
      isWatch: request.url.includes("watch=true"),
      hangUp: () => void response.destroy(),
      throttle: () => void response.writeHead(429, { "retry-after": 1 }).end("Too many requests"),
      /** Has the request take effect, and drops its answer. */
      land: async () => void (await send(request)).resume(),
      async pass(...stages) {
        const answer = await send(request);
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        await pipeline(answer, ...stages, response);
      },
    };
    await Promise.resolve(proxy.handle(exchange)).catch(exchange.hangUp);
  });
  proxy.kubeconfig = await tempFile("kubeconfig", JSON.stringify(kubeconfigFor(server)));
  return proxy;
}
