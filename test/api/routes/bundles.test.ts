import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { BundleReader } from "#journal/bundles.ts";
import { testApi } from "#test/support/api.ts";
import { bundleOf, configMap, pushOf } from "#test/support/sync/namespaces.ts";

const bodyOf = (shop, options = {}) => pushOf(bundleOf({ shop }, { clusters: { edge: {} } }), options);
const literal = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { pin: "hunter2" } };

test("a refused push stores nothing", async () => {
  const { ask, items } = await testApi();
  const before = await items();
  for (const [request, status, error] of [
    [{ body: bodyOf({}), token: "viewer" }, 403, "needs an operator's"],
    [{ body: bodyOf({ objects: [literal] }) }, 422, "declares a Secret with literal data"],
    [{ body: bodyOf({ cluster: "edge" }) }, 422, "Cluster edge is not registered"],
    [{ body: bodyOf({ objects: ["a: ["] }) }, 422, "Could not parse data"],
    [{ body: pushOf(1) }, 422, "not a sync bundle"],
    [{ body: pushOf({ format: 2 }) }, 422, "this release reads format 1"],
    [{ body: { engine: "sync", bundle: "AAAA" } }, 400, "gzipped JSON"],
    [{ body: { ...pushOf({}), engine: "quota" } }, 400, "takes no bundles"],
    [{}, 405, "only POST"],
  ]) {
    expect(await ask("/v1/bundles", request)).toMatchObject({ status, error: expect.stringContaining(error) });
  }
  expect(await items()).toEqual(before);
});

test("a push replaces its caller's last on every cluster, and only that one's pages are kept", async () => {
  const { ask, table, addCluster, journalOf } = await testApi();
  await addCluster("edge");
  const push = async (shop) => (await ask("/v1/bundles", { body: bodyOf(shop, { caller: "ci" }) })).digest;
  const inForce = async (scope) => (await journalOf(scope)).journal.snapshot.bundles.get("ci").digest;
  const read = (digest) => new BundleReader(table).read("ci", digest);

  const first = await push({});
  const paged = await push({ objects: [configMap("a", { noise: randomBytes(120_000).toString("hex") })] });
  const moved = await push({ cluster: "edge" });
  expect([await inForce("sync/hub"), await inForce("sync/edge")]).toEqual([undefined, moved]);
  expect((await read(paged)).content.options).toEqual({ caller: "ci" });
  await expect(read(first)).rejects.toThrow("Push it again");

  const withdraw = () => ask("/v1/bundles/withdraw", { body: { engine: "sync", name: "ci" } });
  expect([(await withdraw()).clusters, await inForce("sync/edge"), (await withdraw()).status]).toEqual([
    ["edge"],
    undefined,
    404,
  ]);
});

test("a push replaces one that was stamped by a fast clock", async () => {
  const { ask, clock, journalOf } = await testApi();
  clock.skip(3_600_000);
  await ask("/v1/bundles", { body: bodyOf({ objects: [configMap("old")] }) });
  clock.skip(-3_600_000);
  const { digest } = await ask("/v1/bundles", { body: bodyOf({ objects: [configMap("new")] }) });
  expect([...(await journalOf("sync/hub")).journal.snapshot.bundles.values()]).toMatchObject([{ digest }]);
});
