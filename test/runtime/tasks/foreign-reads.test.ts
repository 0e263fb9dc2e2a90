import { expect, test } from "vitest";
import { writeBundle } from "#journal/bundles.ts";
import { appendAtEnd } from "#journal/entries.ts";
import { testRig } from "#test/support/rig.ts";
import { CONFIG_MAPS, configMapServer, seats } from "#test/support/seats.ts";

test("a task reads on another cluster only what its bundle names", async () => {
  const statuses = [];
  async function run(io) {
    statuses.push((await io.connect("other")).status);
    await io.bundle("ci");
    const { value: other } = await io.connect("other");
    for (const namespace of ["named", "private"]) {
      statuses.push((await other.get(CONFIG_MAPS, { namespace, name: "a" })).status ?? 200);
    }
    return { progress: true };
  }
  const engine = {
    ...seats("ns"),
    foreignReads: ({ namespace }) => [{ cluster: "other", resource: CONFIG_MAPS, namespace }],
    decide: ({ savedProgress }) => ({
      writes: [],
      notes: [],
      tasks: savedProgress.get("a") ? [] : [{ target: { kind: "a", name: "" }, key: "a", reason: "Copy", run }],
    }),
  };
  const rig = await testRig(engine, { api: configMapServer(["named/a", "private/a"]) });
  const digest = await writeBundle(rig, { namespace: "named" });
  await appendAtEnd(rig, rig.scope, [{ type: "bundle", name: "ci", digest, since: 0 }]);
  await rig.converge();
  expect(statuses).toEqual([403, 200, 403]);
});
