import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { defaultController } from "#runtime/scopes.ts";
import { Registration } from "#runtime/webhooks/registration.ts";

const ENDPOINT = { url: "https://127.0.0.1:1/quota" };
const WANTED = { entries: defaultController(quota).webhooks.entries(), isPartial: false };

/** Stores webhook configurations, and has every probe answered. */
function apiServer() {
  const stored = new Map();
  const server = {
    username: "old",
    text: () => JSON.stringify([...stored.values()]),
    async send({ method, path, body }) {
      if (path.endsWith("/selfsubjectreviews"))
        return { status: 201, body: { status: { userInfo: { username: server.username } } } };
      if (method === "POST") {
        const message = `admission webhook "${body.metadata.labels["tender.dev/probe"]}" denied the request`;
        return { status: 403, body: { kind: "Status", message } };
      }
      if (method === "PATCH")
        stored.set(path, { ...body, metadata: { ...body.metadata, uid: "1", resourceVersion: "1" } });
      return { status: stored.has(path) ? 200 : 404, body: stored.get(path) };
    },
  };
  return server;
}

test("webhooks are outdated once Tender's credentials are another user's", async () => {
  const api = apiServer();
  const registration = new Registration(api, { now: () => 0, sleep: async () => {} }, "quota");
  const install = () => registration.install(WANTED, ENDPOINT, new AbortController().signal);
  await install();
  expect(await registration.isInForce(WANTED, ENDPOINT)).toBe(true);

  api.username = "renewed";
  expect(await registration.isInForce(WANTED, ENDPOINT)).toBe(false);
  await install();
  expect([await registration.isInForce(WANTED, ENDPOINT), api.text().includes("renewed")]).toEqual([true, true]);
});
