import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { objectKey } from "#kube/object.ts";
import { watchId } from "#runtime/watches/watches.ts";
import { InFlight } from "#runtime/writes/in-flight.ts";
import { SharedLimit, Shares } from "#runtime/writes/shares.ts";
import { gate, intercept, testRig } from "#test/support/rig.ts";
import { CONFIG_MAPS, configMapServer, seats } from "#test/support/seats.ts";

const namespaceOf = (key) => key[0];
const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

test.each([
  ["namespaces take turns, each in its own order", 4, [], ["a0", "a1", "a2", "b0", "b1"], ["a0", "b0", "a1", "b1"]],
  ["one with less under way goes first", 4, ["a", "a"], ["a0", "b0", "b1"], ["b0", "b1"]],
  ["a flood leaves others two places each", 8, "aaaaaaaa", ["a0", "b0", "b1", "b2", "c0"], ["b0", "c0", "b1"]],
  ["a pool that many share is simply full", 4, "abcd", ["e0"], []],
  ["the reserved places are bounded too", 8, "aaaaaaaabcdefgh", ["i0", "j0"], ["i0"]],
])("%s", (_name, capacity, underWay, wanted, chosen) => {
  const shares = new Shares(capacity);
  for (const namespace of underWay) shares.add(namespace, 1);
  expect([shares.choose(wanted, namespaceOf), shares.total]).toEqual([chosen, underWay.length]);
});

test("a flood sends two requests at once while another namespace has work, and all that fit a second later", async () => {
  let now = 0;
  const inFlight = new InFlight({ now: () => now });
  const limit = new SharedLimit(16, inFlight.mustYield);
  const never = new Promise(() => {});
  for (const subject of numbered("flood", 20)) inFlight.start("tasks", subject, never, "flood");
  inFlight.start("tasks", "calm", never, "calm");

  const sent = [];
  for (let count = 0; count < 20; count++) void limit.run("flood", () => new Promise((answer) => sent.push(answer)));
  await setImmediate();
  expect(sent).toHaveLength(2);
  now += 1000;
  sent.shift()();
  await setImmediate();
  expect(sent).toHaveLength(16);
});

const plain = (write) => ({ ...write, spends: undefined });
const asTask = (write) => ({
  target: { kind: CONFIG_MAPS.kind, ...write.target },
  key: `${CONFIG_MAPS.kind}/${objectKey(write.target)}`,
  reason: write.reason,
  run: (io) => io.write(plain(write)).then(() => ({})),
});

test.each([
  ["claims", (writes) => ({ writes })],
  ["writes", (writes) => ({ writes: writes.map(plain) })],
  ["tasks", (writes) => ({ writes: [], tasks: writes.map(asTask) })],
])("a namespace whose %s all hang holds up no other", async (_name, decisionOf) => {
  const engine = seats(undefined, Infinity);
  const decide = (view) => ({ tasks: [], notes: [], ...decisionOf(engine.decide(view).writes) });
  const server = configMapServer(numbered("flood/a", 600));
  const { open, opened } = gate();
  const api = intercept(server, ({ path }, send) => (path.includes("/flood/") ? opened.then(() => send()) : send()));
  const rig = await testRig({ ...engine, decide }, { api });
  const watch = watchId(engine.guests);
  const working = rig.wake();
  await vi.waitFor(() => expect(api.writes).not.toEqual([]), 20_000);

  await rig.send({ watching: [watch], events: [{ watch, type: "ADDED", object: server.create("calm/z") }] });
  await vi.waitFor(() => expect(server.writes).toMatchObject([{ path: expect.stringContaining("/calm/") }]), 20_000);
  rig.setMode("paused");
  open();
  await working;
});
