import { expect, test } from "vitest";
import { MirroredStore, UnpackedRegistry } from "#infra/aws/mirrored-store.ts";
import { writeCheckpoint } from "#journal/checkpoints.ts";
import { appendAtEnd } from "#journal/entries.ts";
import { testApi } from "#test/support/api.ts";
import { intercept, testRig } from "#test/support/rig.ts";
import { configMapServer, seats } from "#test/support/seats.ts";

async function hall(mode) {
  const api = configMapServer(["hall/guest"]);
  const rig = await testRig(seats("hall"), { api, mode });
  const journal = (mode, since = rig.clock.now()) => appendAtEnd(rig, rig.scope, [{ type: "mode", mode, since }]);
  return { ...rig, api, journal };
}

test.each(["observe", "paused"])("neither an entry nor a checkpoint makes a scope in %s mode active", async (mode) => {
  const { api, journal, wake, instance, ...rig } = await hall(mode);
  await journal("active");
  await wake();
  await writeCheckpoint(rig, rig.scope, await rig.snapshot());
  await instance()();
  expect(api.writes).toEqual([]);
});

test("the API does not show a scope as active that only its journal calls so", async () => {
  const api = await testApi({ mode: "observe" });
  await api.show("quota/hub");
  await api.append("quota/hub", { type: "mode", mode: "active", since: api.clock.now() });
  expect((await api.ask("/v1/status?engine=quota")).scopes).toMatchObject([{ mode: "observe" }]);
});

test("an activation takes effect as soon as the function's copy of the registry shows it", async () => {
  const { api, journal, wake, wakes, setMode } = await hall("observe");
  await journal("active");
  await wake();
  expect(wakes).toMatchObject([{ delay: 1 }]);
  setMode("active");
  await wake();
  expect(api.writes).toHaveLength(1);
});

test("a pause holds from the journal alone", async () => {
  const { api, journal, wake } = await hall("active");
  await journal("paused");
  await wake();
  expect(api.writes).toEqual([]);
});

test("an entry from the far future does not keep a scope at work once it is paused", async () => {
  const engine = seats("hall", Infinity);
  const oneByOne = (view) => ({ ...engine.decide(view), writes: engine.decide(view).writes.slice(0, 1) });
  const api = intercept(configMapServer(["hall/a", "hall/b"]), (_request, send) => (rig.setMode("paused"), send()));
  const rig = await testRig({ ...engine, decide: oneByOne }, { api });
  await appendAtEnd(rig, rig.scope, [{ type: "mode", mode: "active", since: 2 * rig.clock.now() }]);
  await rig.wake();
  expect(api.writes).toHaveLength(1);
});

test("the packed copy of the registry makes no scope active, and the cluster's own record does", async () => {
  const { api, instance, clusters, ports, clock } = await hall("observe");
  const [own] = clusters;
  const active = JSON.stringify({ ...own, engines: { seats: { mode: "active", since: 2 } } });
  const texts = new Map([
    ["clusters/hub", JSON.stringify(own)],
    ["packed/clusters", JSON.stringify({ at: 2 * clock.now(), texts: { hub: active } })],
  ]);
  const parameters = {
    get: async (place, name) => texts.get(`${place}/${name}`),
    put: async (place, name, text) => texts.set(`${place}/${name}`, text),
  };
  const wake = instance({ registry: new UnpackedRegistry(parameters, ports) });
  await wake();
  expect(api.writes).toEqual([]);

  await new MirroredStore(parameters, ports).put("clusters", "hub", active);
  clock.skip(2001);
  await wake();
  expect(api.writes).toHaveLength(1);
});
