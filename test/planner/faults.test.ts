import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { clusterQueue, flavor, job, localQueue, namespace } from "#test/engines/quota/builders.ts";
import { ApiServer } from "#test/support/api-server/server.ts";
import { planRig, readOnly, told } from "#test/support/planning.ts";
import { seats } from "#test/support/seats.ts";
import { configMap } from "#test/support/sync/namespaces.ts";

const GUEST = configMap("guest", {}, { namespace: "team" });
const ADMITTED = ["1 admit Job/team/train"];

/** `quota` with room for a Job, beside `seats`, which watches ConfigMaps and is the one to break. */
async function twoScopes() {
  const [hub, engine] = [new ApiServer(), seats("team")];
  const rig = await planRig([quota, engine], { hub }, { hub: readOnly(hub) });
  await rig.given(namespace(), flavor(), clusterQueue("main", { cpu: 1 }), localQueue("main"));
  return { ...rig, engine };
}

function fail() {
  throw new Error("it broke on rival/big");
}

test.each([
  ["its journal cannot be read", ({ spoil }) => spoil("seats/hub"), /cannot read/],
  ["its settings are refused", ({ engine }) => (engine.settings = engine.settings.refine(() => false)), /invalid/],
  ["its engine fails to decide", ({ engine }) => (engine.decide = fail), /broke/],
  ["its engine fails to give its rows", ({ engine }) => (engine.reporting = { rows: fail }), /broke/],
])("a scope is named and the other still planned where %s", async (_name, breakIt, cause) => {
  const rig = await twoScopes();
  await breakIt(rig);
  const answer = await rig.plan([job("train"), GUEST]);
  expect([told(answer), answer.complete]).toEqual([ADMITTED, false]);
  expect(answer.unforeseen[0]).toMatch(new RegExp(`^Tender cannot show seats/hub\\. .*${cause.source}`));
  const confined = await rig.plan([job("train"), GUEST], { token: "confined" });
  expect(confined.unforeseen[0]).toBe("Tender cannot show seats/hub. The cause is in its log.");
});

test("a plan is complete only while the unreadable scope is known to watch nothing that it touches", async () => {
  const rig = await twoScopes();
  await rig.spoil("seats/hub");
  const answer = await rig.plan(job("train"));
  expect([told(answer), answer.complete]).toEqual([ADMITTED, true]);
  expect(answer.unforeseen[0]).toContain("cannot show seats/hub");

  await rig.table.delete({ pk: "scope#seats/hub", sk: "summary" });
  expect(await rig.plan(job("train"))).toMatchObject({ complete: false, totals: { admit: 1 } });
});
