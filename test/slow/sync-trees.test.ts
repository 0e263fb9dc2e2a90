import { join } from "node:path";
import { expect, test } from "vitest";
import { runTender } from "#test/support/serve.ts";
import { syncSandbox } from "#test/support/sync/sandbox.ts";

const bench = syncSandbox();
const { at, get } = bench;

function apply(tree) {
  const { kubeconfig, dir } = bench.sandbox;
  const flags = ["--cluster", `hub=${kubeconfig}`, "--state", join(dir, "state")];
  return runTender({}, "sync", "apply", join(import.meta.dirname, "../trees", tree), ...flags);
}

test("an edited tree spares autoscaled replicas, aggregated rules and a marked claim, and changes the rest", async () => {
  expect(await apply("autoscaled-and-prune-marks/before")).toMatchObject({ code: 0 });
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }];
  await bench.cluster.patch(at("ClusterRole/sre-sum"), { rules });
  await bench.cluster.patch(at("Deployment/ledger/scaled"), { spec: { replicas: 11 } });
  await bench.cluster.patch(at("PersistentVolumeClaim/ledger/disk"), { spec: { volumeName: "bound" } });

  expect(await apply("autoscaled-and-prune-marks/after")).toMatchObject({ code: 0 });
  const specOf = async (name) => (await get(`Deployment/ledger/${name}`)).spec;
  expect([(await specOf("scaled")).replicas, (await specOf("handover")).replicas]).toEqual([11, 6]);
  expect((await specOf("strat")).strategy).toEqual({ type: "Recreate" });
  expect((await get("Secret/ledger/keys")).data).toEqual({ current: btoa("plum") });
  expect((await get("ClusterRole/sre-sum")).rules).toEqual(rules);
  expect((await get("PersistentVolumeClaim/ledger/precious")).metadata.deletionTimestamp).toBeUndefined();
});

test("a manifest that names another namespace is refused with its file and both namespaces", async () => {
  const { code, output } = await apply("manifest-names-another-namespace");
  expect(code).toBe(1);
  expect(output).toMatch(/names the namespace barn, but the tree lists it in orchard.*configmap-lease-hints\.yml/);
  expect(await get("ConfigMap/orchard/lease-hints")).toBeUndefined();
});
