import { expect, test } from "vitest";
import { appendAtEnd } from "#journal/entries.ts";
import { publishSummary, readSummary } from "#journal/summary.ts";
import { tagOf } from "#kube/object.ts";
import { clusterOf, scopesOf } from "#runtime/scopes.ts";
import { publishedForm, watchId } from "#runtime/watches/watches.ts";
import { versions, watches } from "#test/support/records.ts";
import { testRig } from "#test/support/rig.ts";
import { CONFIG_MAPS, seats } from "#test/support/seats.ts";

const engine = { ...seats("ns"), runsOn: "member" };
const onHub = { ...engine.guests, resource: { ...CONFIG_MAPS, on: "hub" } };
const onMember = { ...engine.guests, follows: new Set([tagOf("ns/a")]) };

const event = (watch, name) => ({
  watch: watchId(watch),
  type: "ADDED",
  object: { metadata: { name, namespace: "ns", uid: name, resourceVersion: "1" } },
});

async function watching(wanted = [onHub, onMember]) {
  const rig = await testRig(engine, { member: "m1" });
  await appendAtEnd(rig, rig.scope, [watches(...wanted.map(watchId))]);
  await publishSummary(rig.table, rig.scope, undefined, { watches: wanted.map(publishedForm) });
  return rig;
}

test.each([
  ["its hub's key speaks for a member's watch on the hub", "hub", [onHub]],
  ["its own key speaks for its own watch", "m1", [onMember]],
  ["another hub's key speaks for neither", "other", []],
])("%s", async (_name, sender, spokenFor) => {
  const rig = await watching();
  const cluster = rig.clusters.find(({ name }) => name === sender);
  const reply = await rig.send({ events: [event(onHub, "a"), event(onMember, "a")] }, cluster);
  const snapshot = await rig.snapshot();
  expect([onHub, onMember].filter((watch) => versions(snapshot, watchId(watch))["ns/a"])).toEqual(spokenFor);
  expect(reply.watches.map(({ id }) => id)).toEqual(spokenFor.map(watchId));
});

test("an engine that runs on every cluster has no hub to reach", async () => {
  const { clusters } = await watching();
  const [scope] = scopesOf(clusters[2], [seats("ns")]);
  expect(() => clusterOf(scope, onHub.resource)).toThrow("only an engine that runs on members");
});

test("a change to an object that is not followed appends nothing and wakes nothing", async () => {
  const rig = await watching();
  await rig.send({ events: [event(onMember, "b")] });
  expect([(await rig.snapshot()).seq, rig.wakes]).toEqual([1, []]);
});

test("with more followed objects than a summary holds, ingest keeps them all", async () => {
  const follows = new Set(Array.from({ length: 70_000 }, (_, index) => tagOf(`ns/${index}`)));
  const rig = await watching([{ ...onMember, follows }]);
  await rig.send({ events: [event(onMember, "7")] });
  expect((await readSummary(rig.table, rig.scope)).watches[0].follows).toBeUndefined();
  expect(versions(await rig.snapshot(), watchId(onMember))).toEqual({ "ns/7": 1 });
});
