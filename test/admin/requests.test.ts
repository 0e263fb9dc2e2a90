import { expect, test } from "vitest";
import { readResult, sendAndWait } from "#admin/requests.ts";
import { allScopes } from "#runtime/scopes.ts";
import { testRig } from "#test/support/rig.ts";
import { seats } from "#test/support/seats.ts";

test.each([
  ["active", false, { problem: "seats/hub is not paused." }],
  ["active", true, { departure: { claims: 0, webhooks: [] } }],
  ["paused", false, { departure: { claims: 0, webhooks: [] } }],
])("a scope leaves only while it is paused: %s, with dryRun %s", async (mode, dryRun, result) => {
  const { ports, wake, context } = await testRig(seats("ns"), { api: {}, mode });
  const [scope] = await allScopes(ports);
  const request = { kind: "leave", finalizers: "strip", dryRun };
  const queue = { send: (message) => wake(context(), message) };
  expect(await sendAndWait({ ...ports, queue }, scope, request, 20_000)).toEqual(result);
});

test("a message alone does not make a paused scope leave, and a request of the API does", async () => {
  const { ports, table, wake, context } = await testRig(seats("ns"), { api: {}, mode: "paused" });
  const [scope] = await allScopes(ports);
  const request = { kind: "leave", finalizers: "strip", dryRun: false };
  const errand = { ...request, since: scope.registeredMode.since, id: "a" };
  await wake(context(), { errand });
  expect(await readResult(table, scope, errand)).toBeUndefined();

  const queue = { send: (message) => wake(context(), message) };
  expect(await sendAndWait({ ...ports, queue }, scope, request, 20_000)).toHaveProperty("departure");
});
