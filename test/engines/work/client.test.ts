import { describe, expect, test, vi } from "vitest";
import { openClient } from "#engines/work/client.ts";
import { findListed } from "#engines/work/manifests/manifest.ts";
import { processManifest } from "#engines/work/manifests/process.ts";

const SERVICES = { apiVersion: "v1", kind: "Service", plural: "services", namespaced: true };
const TARGET = { namespace: "shop", name: "app" };

function emptyMember() {
  const discover = vi.fn(async () => ({ ok: true, value: SERVICES }));
  const get = vi.fn(async () => ({ ok: false, status: 404 }));
  return { discover, get, client: openClient({ discover, get, isTimeShort: () => false }) };
}

describe.each([".", "..", "app/status", "app%2Fstatus"])("%s reaches no URL", (text) => {
  test.each(["name", "namespace"])("as the %s of a manifest or an entry", async (field) => {
    const { client, get } = emptyMember();
    const target = { ...TARGET, [field]: text };
    const context = { client, resource: SERVICES, target, strategy: { type: "ReportDiff" } };
    expect((await processManifest(context)).result).toBe("FailedToFindObjInMemberCluster");
    expect(await findListed(client, [{ kind: "Service", ...target }])).toEqual([]);
    expect(get).not.toHaveBeenCalled();
  });

  test.each(["group", "version"])("as a %s", async (field) => {
    const { client, discover } = emptyMember();
    expect(await client.discover({ group: "apps", version: "v1", kind: "Service", [field]: text })).toBeUndefined();
    expect(discover).not.toHaveBeenCalled();
  });
});

test("a name with dots and colons is read", async () => {
  const { client, get } = emptyMember();
  await findListed(client, [{ kind: "Service", ...TARGET, name: "system:a..b" }]);
  expect(get).toHaveBeenCalledOnce();
});
