import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { listAll } from "#clusters/list.ts";
import { quota } from "#engines/quota/index.ts";
import * as build from "#test/engines/quota/builders.ts";
import { realQueue } from "#test/support/queues.ts";
import { gate, intercept, testRig } from "#test/support/rig.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { stringifyJson } from "#util/json.ts";

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ controllers: [] });
});
afterAll(() => sandbox?.stop());

async function rigged(options = {}) {
  const api = intercept(sandbox.api);
  return { ...(await testRig(quota, { api, ...options })), writes: api.writes };
}

/** Every pass believes that it holds the lease. */
const leaseless = (table) => ({
  ...table,
  get: async (key) => (key.sk === "lease" ? undefined : table.get(key)),
  update: async () => true,
});

test("with no bridge, resync alone converges, and then nothing is written", async () => {
  const queue = await realQueue(sandbox.api, 1);
  const rig = await rigged();
  await rig.converge();
  await queue.submit("first", { priority: 1 });
  await queue.submit("second");
  await rig.converge();
  expect(await queue.running()).toEqual(["first"]);

  await queue.finish("first");
  await rig.converge();
  expect(await queue.running()).toEqual(["second"]);

  const before = rig.writes.length;
  rig.clock.skip(60_000);
  await rig.converge();
  await rig.instance()();
  expect(rig.writes).toHaveLength(before);
});

test("a pass that decided before another one claimed the quota decides again", async () => {
  const queue = await realQueue(sandbox.api, 1);
  const rig = await rigged();
  await rig.converge();
  await queue.submit("humble");
  await rig.resync();

  // The slow pass freezes once it has decided for "humble", just before its claim reaches the table.
  const [decided, thaw] = [gate(), gate()];
  let hasDecided = false;
  const put = async (...request) => {
    if (hasDecided) await (decided.open(), thaw.opened);
    return rig.table.put(...request);
  };
  const slow = rig.instance({
    engines: [editingDecisions((decision) => ((hasDecided = true), decision))],
    table: { ...leaseless(rig.table), put },
  })();
  await decided.opened;

  // The quick pass claims for "urgent", and writes nothing else that could get in the slow one's way.
  await queue.submit("urgent", { priority: 9 });
  await rig.resync();
  const claimsOnly = editingDecisions((decision) => ({
    ...decision,
    writes: decision.writes.filter(({ spends }) => spends),
  }));
  await rig.instance({ engines: [claimsOnly], table: leaseless(rig.table) })();
  thaw.open();
  await slow;
  expect(await queue.running()).toEqual(["urgent"]);
});

test("four passes at once, with no lease, never admit past the quota", async () => {
  const queue = await realQueue(sandbox.api, 3);
  const rig = await rigged();
  await rig.converge();
  const passes = Array.from({ length: 4 }, () => rig.instance({ table: leaseless(rig.table) }));
  for (let round = 0; round < 4; round++) {
    // Each newcomer outranks the last, so passes that see different snapshots want different Workloads.
    await Promise.all(
      passes.map(async (wake, index) => {
        await rig.clock.sleep(index * 20);
        await queue.submit(`w-${round}-${index}`, { priority: round * 10 + index });
        await rig.resync();
        await wake();
      }),
    );
    expect((await queue.running()).length).toBeLessThanOrEqual(3);
    await expect.poll(() => rig.converge().then(queue.running), { timeout: 30_000 }).toHaveLength(3);
    for (const name of await queue.running()) await queue.finish(name);
  }
});

test("the order and repetition of real events change nothing", async () => {
  const cluster = kube(sandbox.api);
  const before = await rigged({ mode: "observe" });
  await before.wake();
  const items = await before.items();
  const { watches } = await before.send({});

  const events = [];
  async function record() {
    for (const order of watches) {
      const { value } = await listAll(sandbox.api, order, (object) => ({ watch: order.id, type: "MODIFIED", object }));
      events.push(...value.items.filter(({ object }) => JSON.stringify(object.metadata).includes(queue.namespace)));
    }
  }
  const queue = await realQueue(sandbox.api, 2);
  for (const [priority, name] of ["a", "b", "c"].entries()) await queue.submit(name, { priority });
  await record();
  await queue.finish("c");
  await cluster.patch(build.workload("a", { namespace: queue.namespace }), { spec: { priority: 5 } });
  await queue.submit("d", { priority: 3 });
  await record();

  async function decisionsAfter(delivered) {
    const rig = await rigged({ mode: "observe" });
    await rig.restore(items);
    const watching = watches.map(({ id }) => id);
    for (const event of delivered) await rig.signed(stringifyJson({ events: [event], gaps: [], watching }));
    await rig.wake();
    const notes = (await rig.notes()).filter(({ subject }) => subject.includes(queue.namespace));
    return notes.map(({ subject, reason, message }) => `${subject.split("/").at(-1)} ${reason}: ${message}`).sort();
  }
  const expected = await decisionsAfter(events);
  expect(expected.filter((note) => /^\w Wanted: Admit/.test(note)).map(([name]) => name)).toEqual(["a", "d"]);

  const twice = [...events, ...events];
  const property = fc.asyncProperty(fc.shuffledSubarray(twice, { minLength: twice.length }), async (shuffled) => {
    expect(await decisionsAfter(shuffled)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 10, endOnFailure: true });
});

test("a container's environment never reaches the table", async () => {
  const queue = await realQueue(sandbox.api, 1);
  const containers = [build.container({ cpu: 1 }, undefined, { env: [{ name: "TOKEN", value: "canary" }] })];
  await queue.submit("secretive", { pod: { containers } });
  const rig = await rigged();
  await rig.wake();
  expect(await queue.running()).toEqual(["secretive"]);
  expect(await rig.decoded()).not.toContain("canary");
});

function editingDecisions(edit) {
  const open = (settings) => {
    const controller = quota.open(settings);
    return { ...controller, decide: (view) => edit(controller.decide(view)) };
  };
  return { ...quota, open };
}
