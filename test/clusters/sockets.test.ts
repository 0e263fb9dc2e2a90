import { createServer } from "node:https";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "#clusters/connection.ts";
import { loopbackCertificate } from "#infra/local/certificate.ts";
import { closeServer, listenOnLoopback } from "#infra/local/loopback.ts";

/** A server that says who called it. `credentials` are the connection's own, and the test may change them. */
async function connected(credentials) {
  const serving = await loopbackCertificate("server");
  const server = createServer({ ...serving, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    const caller = { name: request.socket.getPeerCertificate().subject?.CN, bearer: request.headers.authorization };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(caller));
  });
  const url = (await listenOnLoopback(server, 0)).replace("http:", "https:");
  const connection = new Connection({
    getCurrentCluster: () => ({ server: url }),
    applyToHTTPSOptions: async (options) => void Object.assign(options, { ca: serving.cert }, credentials),
  });
  onTestFinished(() => (connection.close(), closeServer(server)));
  return async (token) => (await connection.send({ method: "GET", path: "/", token })).body;
}

test("a request with a token never goes over a socket that has the client certificate", async () => {
  const call = await connected(await loopbackCertificate("admin"));
  expect([await call(), await call("t"), await call()]).toEqual([
    { name: "admin" },
    { bearer: "Bearer t" },
    { name: "admin" },
  ]);
});

test("a renewed client certificate is used, though the old one's socket is still open", async () => {
  const credentials = await loopbackCertificate("old");
  const call = await connected(credentials);
  expect(await call()).toEqual({ name: "old" });
  Object.assign(credentials, await loopbackCertificate("new"));
  await expect.poll(() => call(), { timeout: 10_000 }).toEqual({ name: "new" });
});

test("a server that the authority has not signed gets no request", async () => {
  const call = await connected({ ca: (await loopbackCertificate("stranger")).cert });
  expect(await call()).toMatchObject({ message: expect.stringContaining("certificate") });
});
