import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { signBatch } from "#clusters/bridge-protocol.ts";
import { localClient, openTable, startDynalite } from "#infra/local/table.ts";
import { openEntry, readEntries } from "#journal/entries.ts";
import { countWrites, realQueue } from "#test/support/queues.ts";
import { removeWebhooks } from "#test/support/reviews.ts";
import { testSandbox } from "#test/support/sandbox.ts";
import { serve } from "#test/support/serve.ts";
import { testStore } from "#test/support/table.ts";
import { tempFolder } from "#test/support/temp.ts";
import { expectSoon } from "#test/support/wait.ts";

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ controllers: [] });
});
afterAll(() => sandbox?.stop());

async function hosted(options = {}) {
  const host = await serve({ kubeconfig: sandbox.kubeconfig, ...options });
  onTestFinished(() => host.stop());
  return host;
}

/** A queue with room for one, which "first" has taken while "second" waits. */
async function fullQueue() {
  const queue = await realQueue(sandbox.api, 1);
  await queue.submit("first", { priority: 1 });
  await queue.submit("second");
  await expectSoon(queue.running).toEqual(["first"]);
  return queue;
}

async function expectHandOver(queue) {
  await queue.finish("first");
  await expectSoon(queue.running).toEqual(["second"]);
}

test("kill -9 loses no acknowledged event", async () => {
  const data = await tempFolder();
  const host = await hosted({ data });
  const [key] = JSON.parse(await readFile(join(data, "registry/hub.json"), "utf8")).bridgeKeys;
  async function post(events) {
    const body = JSON.stringify({ events, gaps: [], watching: [] });
    return fetch(`${host.url}/ingest`, { method: "POST", body, headers: signBatch("hub", key, body) });
  }
  const { id: watch } = (await (await post([])).json()).watches.find(({ plural }) => plural === "namespaces");

  const acknowledged = [];
  async function keepPosting(sender) {
    for (let count = 0; count < 1000; count++) {
      const metadata = { name: `n-${sender}-${count}`, uid: "u", resourceVersion: "99999999" };
      if ((await post([{ watch, type: "ADDED", object: { metadata } }])).ok) acknowledged.push(metadata.name);
    }
  }
  const senders = Promise.allSettled([1, 2, 3].map(keepPosting));
  await expectSoon(() => acknowledged.length).toBeGreaterThan(50);
  await host.stop("SIGKILL");
  await senders;
  await (await hosted({ data })).stop();

  const dynalite = await startDynalite(join(data, "table"));
  const journalled = [];
  for await (const stored of readEntries(await openTable(localClient(dynalite.endpoint)), "quota/hub", {})) {
    journalled.push(...openEntry(stored).records.flatMap(({ fact }) => fact?.metadata.name ?? []));
  }
  await dynalite.stop();
  expect(journalled).toEqual(expect.arrayContaining(acknowledged));
});

test("kill -9 in the middle of a burst ends with exactly the quota admitted", async () => {
  const data = await tempFolder();
  const queue = await realQueue(sandbox.api, 100);
  for (let index = 0; index < 150; index++) await queue.submit(`w${index}`);
  const first = await hosted({ data });
  await expect.poll(queue.running, { timeout: 30_000, interval: 1 }).not.toEqual([]);
  await first.stop("SIGKILL");

  // The dead host's webhooks would refuse the Workloads that are to arrive unseen.
  await removeWebhooks(sandbox.api);
  for (let index = 0; index < 20; index++) await queue.submit(`urgent${index}`, { priority: 9 });
  await hosted({ data });
  await expectSoon(async () => (await queue.all()).filter(({ status }) => !status?.conditions)).toEqual([]);
  await expectSoon(queue.running).toHaveLength(100);
});

test("an emptied table is rebuilt, with the quota still held", async () => {
  const store = await testStore();
  await hosted({ args: ["--table-endpoint", store.endpoint] });
  const queue = await fullQueue();
  await store.empty();
  await queue.submit("third", { priority: -1 });
  await expectSoon(async () => (await queue.all()).at(-1).status?.conditions[0].reason).toBe("WaitingForQuota");
  expect(await queue.running()).toEqual(["first"]);
  await expectHandOver(queue);
});

test("a table that goes away and comes back without its data is retried", async () => {
  const port = await getPort({ host: "127.0.0.1" });
  let dynalite = await startDynalite(undefined, port);
  onTestFinished(() => dynalite.stop());
  const host = await hosted({ args: ["--table-endpoint", dynalite.endpoint] });
  const queue = await fullQueue();
  await dynalite.stop();
  await queue.finish("first");
  await expectSoon(host.output).toContain("ECONNREFUSED");
  dynalite = await startDynalite(undefined, port);
  await expectSoon(queue.running).toEqual(["second"]);
});

test("an API server that goes away is retried, with the cause in the log", async () => {
  const host = await hosted();
  const queue = await fullQueue();
  await sandbox.stopApiServer();
  try {
    await expectSoon(host.output).toMatch(/Cannot list \w+ in cluster hub/);
  } finally {
    await sandbox.startApiServer();
  }
  await expectHandOver(queue);
});

test("an observing host writes nothing, and neither does a converged one after a restart", async () => {
  const data = await tempFolder();
  const queue = await realQueue(sandbox.api, 1);
  await queue.submit("first");
  async function writesDuring(mode) {
    const before = await countWrites(sandbox.api);
    const host = await hosted({ data, mode });
    await sleep(3000);
    expect(await host.stop()).toBe(0);
    return (await countWrites(sandbox.api)) - before;
  }
  expect([await writesDuring("observe"), await queue.running()]).toEqual([0, []]);
  expect(await writesDuring("active")).toBeGreaterThan(0);
  expect([await writesDuring("active"), await queue.running()]).toEqual([0, ["first"]]);
});
