import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startHost } from "#infra/local/host.ts";
import { writeFiles } from "#test/support/files.ts";
import { runTender } from "#test/support/serve.ts";
import { configMap, treeFiles, workload } from "#test/support/sync/namespaces.ts";
import { syncSandbox } from "#test/support/sync/sandbox.ts";
import { testStore } from "#test/support/table.ts";
import { tempFolder } from "#test/support/temp.ts";
import { expectSoon } from "#test/support/wait.ts";

const TOKEN = "an-operator-token-for-this-test-only";
const bench = syncSandbox();
const { at, get } = bench;

const web = (value) => workload("Deployment", "web", { container: { env: [{ name: "KEY", value }] } });
const many = (prefix) => Array.from({ length: 11 }, (_, index) => configMap(`${prefix}-${index}`));
const entries = [{ provider: "vault-secret", path: "shop/db", version: 1 }];

test("plan and apply print their actions, mask what is secret, and exit as the contract says", async () => {
  const folder = await tempFolder();
  const secrets = await writeFiles(join(folder, "secrets"), { "shop/db.yml": "\ufeffpin: 0042\r\n" });
  const flags = [
    "--cluster",
    `hub=${bench.sandbox.kubeconfig}`,
    "--secrets",
    secrets,
    "--state",
    join(folder, "state"),
  ];
  const sync = async (command, objects, ...more) => {
    const tree = await writeFiles(join(folder, "tree"), treeFiles({ cli: { objects, entries } }));
    return runTender({}, "sync", command, tree, ...flags, ...more);
  };

  const applied = await sync("apply", [web("hunter1"), configMap("a")], "-o", "json");
  const action = { action: "applied", cluster: "hub", namespace: "cli", privileged: false, outcome: "done" };
  const objects = { Namespace: "cli", ConfigMap: "a", Deployment: "web", Secret: "db" };
  const actions = Object.entries(objects).map(([kind, name]) => ({ ...action, kind, name }));
  expect([applied.code, JSON.parse(applied.stdout)]).toEqual([0, { actions, errors: [] }]);
  expect((await get("Secret/cli/db")).data).toEqual({ pin: btoa("0042") });

  const planned = await sync("plan", [web("hunter2"), configMap("a", { mode: "slow" })], "--exit-code");
  expect(planned.code).toBe(1);
  expect(planned.output).toMatch(
    /- +data.mode: "fast"\n +\+ +data.mode: "slow"[^]*env\[KEY].value: \(hidden\)[^]*2 to change, 2 unchanged/,
  );
  expect(planned.output).not.toContain("hunter");

  const broken = await sync("plan", ["a: ["], "-o", "markdown");
  expect(broken).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/### Errors[^]*Could not parse data[^]*ConfigMap\/a .*blocked/),
  });
  expect((await runTender({}, "sync", "plan", join(folder, "nowhere"))).code).toBe(2);
});

test("held deletions are listed, fail the run again and again, and go with --allow-deletions", async () => {
  const folder = await tempFolder();
  const sync = async (command, namespaces, ...more) => {
    const tree = await writeFiles(await tempFolder(), treeFiles(namespaces));
    return runTender(
      {},
      "sync",
      command,
      tree,
      "--cluster",
      `hub=${bench.sandbox.kubeconfig}`,
      "--state",
      folder,
      ...more,
    );
  };
  const stocked = (name) => ({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  await bench.run({ slip: { objects: many("old") }, stored: { objects: [stocked("data")] }, bare: {} });
  const slip = { slip: { objects: many("new") }, stored: { delete: true } };

  const first = await sync("apply", slip);
  expect([first.code, first.output]).toEqual([
    1,
    expect.stringMatching(/old-0 .*: held[^]*--allow-deletions[^]*11 created, 12 held/),
  ]);
  const second = await sync("apply", slip, "-o", "json");
  expect([second.code, JSON.parse(second.stdout).actions]).toMatchObject([
    1,
    Array(12).fill({ action: "deleted", outcome: "blocked", held: true }),
  ]);
  expect((await bench.run({ stored: { delete: true }, bare: { delete: true } })).actions).toMatchObject([
    { name: "bare", outcome: "done" },
    { name: "stored", remark: "Deleting it deletes PersistentVolumeClaim/data." },
  ]);
  expect(await sync("apply", slip, "--allow-deletions")).toMatchObject({
    code: 0,
    output: expect.stringContaining("12 deleted"),
  });
});

test("a pushed tree is observed, then applied and kept in line, beside another caller's", async () => {
  const folder = await tempFolder();
  const store = await testStore();
  const { kubeconfig } = bench.sandbox;
  const server = bench.sandbox.api.address;
  const admin = JSON.stringify({ server, token: await bench.tokenFor("boss", ["*"]) });
  const secrets = await writeFiles(join(folder, "secrets"), { "shop/db.yml": "pin: hunter2", "admin.yml": admin });
  let host;
  async function start(mode) {
    await host?.stop();
    const where = { data: join(folder, "data"), tableEndpoint: store.endpoint, port: 0, secrets };
    host = await startHost({
      ...where,
      clusters: [{ name: "hub", kubeconfig }],
      engines: ["sync"],
      mode,
      token: TOKEN,
      logLevel: "ERROR",
    });
    expect(await host.ready).toMatchObject([{ scope: "sync/hub", waiting: undefined }]);
  }
  onTestFinished(() => host.stop());
  const cli = (...words) => runTender({ TENDER_URL: host.url, TENDER_TOKEN: TOKEN }, ...words);
  const hub = { serverUrl: server, clusterAdminAutomationToken: { path: "admin", field: "token" } };
  async function push(caller, shop, ...flags) {
    const tree = await writeFiles(join(folder, "tree"), treeFiles({ shop }, { clusters: { hub } }));
    expect(await cli("sync", "push", tree, "--caller", caller, ...flags)).toMatchObject({ code: 0 });
  }
  const ask = (path) => fetch(host.url + path, { headers: { authorization: `Bearer ${TOKEN}` } });
  const row = async () => (await (await ask("/v1/status?kind=ns")).json()).items[0];
  const modeOf = async (name) => (await get(`ConfigMap/shop/${name}`))?.data.mode;

  await bench.run({ shop: { objects: [configMap("a", { mode: "slow" }), configMap("old")] } }, { caller: "A" });
  await start("observe");
  await push("A", { objects: [configMap("a"), web("hunter1")], entries });
  await expectSoon(row).toMatchObject({ state: "OutOfSync", message: "Out of sync: 4 of 5 objects." });
  expect((await row()).parts).toContainEqual(
    expect.objectContaining({ name: "ConfigMap/a", state: "Outdated", drift: ["data.mode"] }),
  );
  expect((await cli("explain", "configmap/a", "-n", "shop")).output).toMatch(
    /differs in data.mode[^]*held by caller A/,
  );
  expect(await modeOf("a")).toBe("slow");

  await start("active");
  await push("B", { objects: [configMap("b")], clusterAdmin: true });
  await expectSoon(row).toMatchObject({ state: "InSync" });
  expect(await Promise.all(["a", "b", "old"].map(modeOf))).toEqual(["fast", "fast", undefined]);
  const inventory = /^qontract_reconcile_openshift_resource_inventory\{.*kind="ConfigMap".*state="desired".*} 2$/m;
  expect(await (await ask("/metrics")).text()).toMatch(inventory);

  await bench.cluster.patch(at("ConfigMap/shop/b"), { data: { mode: "edited" } });
  await bench.cluster.delete(at("Secret/shop/db"));
  await expectSoon(() => modeOf("b")).toBe("fast");
  await expectSoon(() => get("Secret/shop/db")).toMatchObject({ data: { pin: btoa("hunter2") } });

  expect((await cli("sync", "withdraw", "--caller", "B")).code).toBe(0);
  await push("A", { objects: [web("hunter1")], entries });
  await expectSoon(() => modeOf("a")).toBeUndefined();
  expect(await modeOf("b")).toBe("fast");

  await push("C", { objects: many("map") });
  await expectSoon(() => modeOf("map-9")).toBe("fast");
  await expectSoon(row).toMatchObject({ state: "InSync" });
  await push("C", {});
  await expectSoon(row).toMatchObject({ state: "Held" });
  expect((await cli("explain", "namespace/shop")).output).toContain("--allow-deletions");
  await push("C", {}, "--allow-deletions");
  await expectSoon(() => modeOf("map-9")).toBeUndefined();

  await host.stop();
  const stored = await store.decoded();
  expect(stored).not.toMatch(/hunter2|aHVudGVy|eyJ/);
  const holders = JSON.parse(stored).filter((item) => JSON.stringify(item).includes("hunter1"));
  expect(holders.map(([, body]) => Object.keys(body))).toEqual([
    ["tree", "options"],
    ["tree", "options"],
  ]);
});
