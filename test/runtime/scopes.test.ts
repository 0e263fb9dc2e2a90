import { expect, test } from "vitest";
import * as z from "zod";
import { sendAndWait } from "#admin/requests.ts";
import { allScopes } from "#runtime/scopes.ts";
import { testRig } from "#test/support/rig.ts";
import { configMapServer, seats } from "#test/support/seats.ts";

/** Watches the namespace that its settings name, and records each controller that decides. */
function configurable() {
  const deciders = new Set();
  function open({ namespace }) {
    const { watches, decide } = seats(namespace);
    return { watches, decide: (view) => (deciders.add(decide), decide(view)) };
  }
  const settings = z.object({ namespace: z.string().default("hall") });
  return { engine: { ...seats(), settings, open }, deciders };
}

test("one controller decides until the settings change, and the next one has its own watches", async () => {
  const { engine, deciders } = configurable();
  const api = configMapServer(["hall/first", "lobby/second"]);
  const seatOfSecond = () => api.get("/api/v1/namespaces/lobby/configmaps/second").data?.seat;
  const rig = await testRig(engine, { api });
  await rig.converge();
  await rig.converge();
  expect([deciders.size, seatOfSecond()]).toEqual([1, undefined]);

  rig.clusters[0].engines.seats.settings = { namespace: "lobby" };
  await rig.converge();
  expect([deciders.size, seatOfSecond()]).toEqual([2, "yes"]);
});

test("a scope whose settings are invalid can still leave its cluster", async () => {
  const { ports, clusters, wake, context } = await testRig(configurable().engine, { api: {}, mode: "paused" });
  clusters[0].engines.seats.settings = { namespace: 1 };
  const [scope] = await allScopes(ports);
  const request = { kind: "leave", finalizers: "strip", dryRun: false };
  const queue = { send: (message) => wake(context(), message) };
  expect(await sendAndWait({ ...ports, queue }, scope, request, 20_000)).toHaveProperty("departure");
});
