import { expect, test } from "vitest";
import { watchId } from "#runtime/watches.ts";
import { testRig } from "#test/support/rig.ts";
import { configMapServer, seats } from "#test/support/seats.ts";

/** A function that has seated one guest and come to rest. `hear` answers with its requests to the table. */
async function atRest() {
  const engine = seats("hall", Infinity);
  const api = configMapServer(["hall/first"]);
  const rig = await testRig(engine, { api });
  const watch = watchId(engine.guests);
  const requests = [];
  const counted = Object.entries(rig.table).map(([verb, send]) => [
    verb,
    (key, ...rest) => (
      requests.push(`${verb} ${key.pk.startsWith("journal") ? "journal" : key.sk}`), send(key, ...rest)
    ),
  ]);
  const wake = rig.instance({ table: Object.fromEntries(counted) });
  await rig.send({ watching: [watch] });
  await wake();

  async function hear(object, hint = { isNews: true }) {
    await rig.send({ watching: [watch], events: [{ watch, type: "MODIFIED", object }] });
    requests.length = 0;
    await wake(rig.context(), hint);
    return requests;
  }
  const guest = (name) => api.get(`/api/v1/namespaces/hall/configmaps/${name}`);
  return { ...rig, api, hear, guest };
}

test("the echo of its own write costs one read", async () => {
  const { hear, guest } = await atRest();
  expect(await hear(guest("first"))).toEqual(["query journal"]);
});

test("the lease's last holder claims after one read and one write", async () => {
  const { api, hear, guest } = await atRest();
  const requests = await hear(api.create("hall/second"));
  expect(requests.slice(0, 3)).toEqual(["query journal", "update lease", "put journal"]);
  expect(guest("second").data).toEqual({ seat: "yes" });
});

test("it reads everything again once another function has had the lease", async () => {
  const { api, hear, guest, wake: another } = await atRest();
  await another();
  expect(await hear(api.create("hall/second"))).toContain("get summary");
  expect(guest("second").data).toEqual({ seat: "yes" });
});

test("a wake that is not from ingest reads everything again", async () => {
  const { hear, guest } = await atRest();
  expect(await hear(guest("first"), {})).toContain("get summary");
});

test("news that is delivered again sets the timer that its first delivery could not", async () => {
  const engine = seats("hall", Infinity);
  const decide = (view) => ({ ...engine.decide(view), wakeAt: view.now + 60_000 });
  const rig = await testRig({ ...engine, decide }, { api: configMapServer(["hall/first"]) });
  const queue = { send: () => Promise.reject(new Error("The queue is down")) };
  const wake = rig.instance({ queue });
  await expect(wake(rig.context(), { isNews: true })).rejects.toThrow("The queue is down");

  queue.send = rig.ports.queue.send;
  await wake(rig.context(), { isNews: true });
  expect(rig.wakes).toMatchObject([{ timerAt: expect.any(Number) }]);
});
