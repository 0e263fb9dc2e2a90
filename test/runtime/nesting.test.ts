import { expect, onTestFinished, test } from "vitest";
import { Outbox } from "#infra/bridge/outbox.ts";
import { keepWatching } from "#infra/bridge/watch.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { newClientset } from "#runtime/tasks/cluster-io.ts";
import { publishedForm } from "#runtime/watches/watches.ts";
import { connectionTo, testServer } from "#test/support/http.ts";
import { testRig } from "#test/support/rig.ts";
import { CONFIG_MAPS, seats } from "#test/support/seats.ts";

const engine = seats("ns", 0);
const order = publishedForm(engine.guests);

/** The long integer calls for the parser that recurses. */
function nested(name, levels) {
  const metadata = JSON.stringify({ name, namespace: "ns", uid: name, resourceVersion: "9" });
  return `{"metadata":${metadata},"id":9007199254740993,"spec":${"[".repeat(levels - 1)}${"]".repeat(levels - 1)}}`;
}
const OBJECTS = [nested("deepest", 10_000), nested("over", 1001), nested("within", 1000)];
const eventOf = (object) => `{"watch":"${order.id}","type":"ADDED","object":${object}}`;

async function clusterWith(listed) {
  const server = await testServer(({ url }, response) => {
    response.setHeader("content-type", "application/json");
    if (url.includes("watch=true")) response.write(`${OBJECTS.map(eventOf).join("\n")}\n`);
    else if (url.endsWith("/deepest")) response.end(OBJECTS[0]);
    else response.end(`{"metadata":{"resourceVersion":"1"},"items":[${listed.join()}]}`);
  });
  return connectionTo(server);
}

async function bridged(rig, api) {
  const [outbox, stop] = [new Outbox(), new AbortController()];
  let count = 0;
  const listener = { started() {}, stopped() {}, event: (event) => (outbox.addEvent(event), count++) };
  const watching = keepWatching(order, listener, { api, clock, signal: stop.signal });
  onTestFinished(() => (stop.abort(), watching));
  await expect.poll(() => count, { timeout: 10_000 }).toBe(OBJECTS.length);
  await rig.signed(outbox.take([]).body);
}

test.each([
  ["list", OBJECTS, () => {}],
  ["watch", [], bridged],
  ["batch", [], (rig) => rig.signed(`{"events":[${OBJECTS.map(eventOf).join()}],"gaps":[],"watching":[]}`)],
])("an object that is nested too deeply makes only itself unreadable in its %s", async (_way, listed, deliver) => {
  const api = await clusterWith(listed);
  const rig = await testRig(engine, { api });
  await rig.wake();
  await deliver(rig, api);
  const { objects } = (await rig.snapshot()).watches.get(order.id);
  const problem = "it is nested more than 1000 levels deep";
  expect([...objects].map(([key, state]) => [key, state.problem ?? state.fact.metadata.name])).toEqual([
    ["ns/deepest", problem],
    ["ns/over", problem],
    ["ns/within", "within"],
  ]);
});

test("a task that reads one gets a refusal, and never a part of it", async () => {
  const { executor } = newClientset(await clusterWith([]), clock, new AbortController().signal);
  const answer = await executor.read(CONFIG_MAPS, { namespace: "ns", name: "deepest" });
  expect(answer).toMatchObject({ ok: false, message: expect.stringContaining("1000 levels") });
});
