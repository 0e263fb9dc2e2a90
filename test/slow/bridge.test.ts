import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { isSignedWith, newBridgeKey } from "#clusters/bridge-protocol.ts";
import { Bridge } from "#infra/bridge/bridge.ts";
import { testServer } from "#test/support/http.ts";
import { gate } from "#test/support/rig.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { testClock } from "#test/support/table.ts";
import { expectSoon } from "#test/support/wait.ts";

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ crds: [], controllers: [] });
});
afterAll(() => sandbox?.stop());

/** A bridge that is told to watch one resource in a new namespace, and the signed batches that it sends. */
async function bridged(namespace, plural, { existing = [], answer, clock = testClock() } = {}) {
  const cluster = kube(sandbox.api);
  const create = ({ metadata, ...object }) =>
    cluster.create({ apiVersion: "v1", ...object, metadata: { namespace, ...metadata } });
  await cluster.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  for (const object of existing) await create(object);

  const key = newBridgeKey();
  const batches = [];
  const ingestUrl = await testServer(async ({ body, headers }) => {
    if (!isSignedWith(key, Buffer.from(body), headers)) return { status: 401, body: {} };
    const batch = JSON.parse(body);
    batches.push(batch);
    return (await answer?.(batch)) ?? { body: { watches: [{ id: "w", apiVersion: "v1", plural, namespace }] } };
  });
  const log = { info() {}, warn() {} };
  const bridge = new Bridge({ cluster: "hub", key, ingestUrl, api: sandbox.api, clock, log });
  onTestFinished(() => bridge.stop());
  await expectSoon(() => bridge.acknowledgedWatches.has("w")).toBe(true);
  const names = () =>
    batches.map(({ events }) => events.map(({ object }) => object.metadata.name).join()).filter(Boolean);
  return { create, batches, names, bridge };
}

const configMap = (name) => ({ kind: "ConfigMap", metadata: { name } });

test("it starts with a gap and no list, sends at once when idle, and batches while a request is in flight", async () => {
  const slow = gate();
  const answer = ({ events }) => events[0] && slow.opened;
  const { create, batches, names } = await bridged("batching", "configmaps", { existing: [configMap("old")], answer });
  expect(batches.at(-1)).toEqual({
    events: [],
    gaps: [{ watch: "w", from: expect.stringMatching(/^\d+$/) }],
    watching: ["w"],
  });

  await create(configMap("a"));
  await expectSoon(names).toEqual(["a"]);
  for (const name of ["b", "c", "d"]) await create(configMap(name));
  await new Promise((resolve) => setTimeout(resolve, 500));
  slow.open();
  await expectSoon(names).toEqual(["a", "b,c,d"]);
});

test("it forwards no Secret data, last-applied annotation or managed fields", async () => {
  const { create, batches, names } = await bridged("secrets", "secrets");
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "canary" };
  await create({ kind: "Secret", metadata: { name: "s", annotations }, data: { password: "Y2FuYXJ5" } });
  await expectSoon(names).toEqual(["s"]);
  expect(JSON.stringify(batches)).not.toMatch(/canary|Y2FuYXJ5|managedFields/);
});

test("it sends a batch again until ingest takes it", async () => {
  let failures = 2;
  const answer = ({ events }) => (events[0] && failures-- > 0 ? { status: 503, body: {} } : undefined);
  const { create, names } = await bridged("outage", "configmaps", { answer });
  await create(configMap("a"));
  await expectSoon(names).toEqual(["a", "a", "a"]);
});

test("a batch that ingest will never take becomes a gap", async () => {
  const answer = ({ events }) => events[0] && { status: 400, body: {} };
  const { create, batches, names } = await bridged("refused", "configmaps", { answer });
  await create(configMap("a"));
  await expectSoon(() => batches.at(-1).gaps).toEqual([{ watch: "w" }]);
  expect(names()).toEqual(["a"]);
});

test("a bridge that is told to end watches no more, and waits for its batch to be taken", async () => {
  const slow = gate();
  const answer = ({ events }) => events[0] && slow.opened;
  const { create, names, bridge } = await bridged("ending", "configmaps", { answer });
  await create(configMap("a"));
  await expectSoon(names).toEqual(["a"]);
  let hasEnded = false;
  const ended = bridge.finish(60_000).then(() => (hasEnded = true));
  await create(configMap("unseen"));
  expect(hasEnded).toBe(false);
  slow.open();
  await ended;
  expect([names(), bridge.problem]).toEqual([["a"], undefined]);
});

test("an idle bridge sends an empty batch as its heartbeat", async () => {
  const real = testClock();
  const clock = {
    ...real,
    sleep: (milliseconds, signal) => real.sleep(milliseconds === 15_000 ? 50 : milliseconds, signal),
  };
  const { batches } = await bridged("idle", "configmaps", { clock });
  await expectSoon(() => batches.at(-1)).toEqual({ events: [], gaps: [], watching: ["w"] });
});
