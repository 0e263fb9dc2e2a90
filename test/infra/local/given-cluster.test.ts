import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { GivenCluster } from "#infra/local/given-cluster.ts";
import { kubeconfigFor, testServer } from "#test/support/http.ts";
import { recordingLog } from "#test/support/ports.ts";
import { tempFile } from "#test/support/temp.ts";
import { expectSoon } from "#test/support/wait.ts";

/** It answers with its identity and the caller's token. With no identity, `kube-system` may not be read. */
const serverOf = (uid) =>
  testServer(({ headers, url }) => ({
    status: uid || !url.endsWith("kube-system") ? 200 : 403,
    body: { metadata: uid && { uid }, token: headers.authorization },
  }));

const withUser = (server, user) => ({ ...kubeconfigFor(server), users: [{ name: "test", user }] });

async function opened(config, beside = {}) {
  const path = await tempFile("kubeconfig", JSON.stringify(config));
  const write = (name, content) => writeFile(join(dirname(path), name), content);
  for (const [name, content] of Object.entries(beside)) await write(name, content);
  const { log, logs } = recordingLog();
  const cluster = await GivenCluster.open("dev", path, log);
  onTestFinished(() => cluster.close());
  const ask = async () => (await cluster.send({ method: "GET", path: "/api" })).body;
  return { cluster, ask, logs, write, rewrite: (next) => write("kubeconfig", JSON.stringify(next)) };
}

test.each([
  ["a record with no identity is adopted", "a", () => ({}), true],
  ["the same cluster may move", "a", () => ({ uid: "a", server: "https://old/" }), true],
  ["another at the same address is refused", "b", (server) => ({ uid: "a", server }), false],
  ["without a UID, the same address is accepted", undefined, (server) => ({ server }), true],
  ["without a UID, another address is refused", undefined, () => ({ uid: "a", server: "https://old/" }), false],
])("%s", async (_name, uid, recorded, isAccepted) => {
  const server = await serverOf(uid);
  const { cluster } = await opened(kubeconfigFor(server));
  const outcome = await cluster
    .identify(recorded(`${server}/`))
    .catch(({ message }) => /another cluster/.exec(message)[0]);
  expect(outcome).toEqual(isAccepted ? { uid, server: `${server}/` } : "another cluster");
});

test("a renewed token is taken up, though the current context has moved on", async () => {
  const [server, other] = [await serverOf("a"), await serverOf("b")];
  const { cluster, ask, rewrite } = await opened(kubeconfigFor(server));
  await cluster.identify({});
  const config = withUser(server, { token: "renewed" });
  config.clusters.push({ ...kubeconfigFor(other).clusters[0], name: "other" });
  config.contexts.push({ name: "other", context: { cluster: "other", user: "test" } });
  await rewrite({ ...config, "current-context": "other" });
  await expectSoon(ask).toEqual({ metadata: { uid: "a" }, token: "Bearer renewed" });
});

test("so is a token in a file of its own", async () => {
  const { ask, write } = await opened(withUser(await serverOf("a"), { tokenFile: "token" }), { token: "first\n" });
  expect(await ask()).toMatchObject({ token: "Bearer first" });
  await write("token", "second\n");
  await expectSoon(ask).toMatchObject({ token: "Bearer second" });
});

test("a file that comes to lead to another cluster is reported, and not followed", async () => {
  const { cluster, ask, rewrite, logs } = await opened(kubeconfigFor(await serverOf("a")));
  await cluster.identify({});
  await rewrite(kubeconfigFor(await serverOf("b")));
  await expectSoon(() => ask().then(() => JSON.stringify(logs))).toContain("another cluster");
  expect(await ask()).toMatchObject({ metadata: { uid: "a" } });
});
