import { describe, expect, test } from "vitest";
import { syncOnce } from "#cli/sync/once.ts";
import { asMarkdown } from "#cli/sync/print.ts";
import { sync } from "#engines/sync/index.ts";
import { Options } from "#engines/sync/options.ts";
import { defaultController } from "#runtime/scopes.ts";
import { bundleOf, configMap } from "#test/support/sync/namespaces.ts";
import { tempFolder } from "#test/support/temp.ts";
import { refusal, served, World } from "./world.ts";

const CLAIM = "PersistentVolumeClaim";
const CRD = "CustomResourceDefinition";
const KINDS = [
  served("v1", CLAIM),
  served("v1", "PersistentVolume", false),
  served("apiextensions.k8s.io/v1", CRD, false),
  served("example.com/v1", "Widget", false),
  served("v1", "Service"),
  served("v1", "ServiceAccount"),
  served("rbac.authorization.k8s.io/v1", "RoleBinding"),
];
const KEEP = { annotations: { "helm.sh/resource-policy": "keep" } };

const maps = (count, prefix = "map") => ({
  objects: Array.from({ length: count }, (_, index) => configMap(`${prefix}-${index}`)),
});
const spread = (...sizes) => Object.fromEntries(sizes.map((size, index) => [`team-${index}`, maps(size)]));
const deletionsIn = (world) => world.writes.filter((write) => write.startsWith("delete"));
const plant = (world, kind, name, metadata = {}) =>
  world.edit(`${kind}/shop/${name}`, { kind, metadata: { name, namespace: "shop", uid: name, ...metadata } });

async function run(world, namespaces, { dryRun = false, ...options } = {}) {
  return syncOnce({
    tree: bundleOf(namespaces),
    options: Options.parse(options),
    dryRun,
    clusters: { connect: async () => world.io(), addressOf: () => "hub" },
    secret: async () => refusal(404),
    state: await tempFolder(),
    timeoutMs: 0,
  });
}

const push = async (world, namespaces, options = {}) => (await world.push(namespaces, options)).settle();

describe.each([
  ["a single run", run],
  ["a pushed tree", push],
])("%s", (_name, apply) => {
  async function after(...trees) {
    const world = new World(...KINDS);
    for (const tree of trees) await apply(world, tree);
    return world;
  }

  test.each([
    ["10 of 10", [10], [0], 10],
    ["11 of 11", [11], [0], 0],
    ["11 of 21", [21], [10], 0],
    ["11 of 22", [22], [11], 11],
    ["12 of 12, spread over three namespaces", [4, 4, 4], [0, 0, 0], 0],
    ["12 of 24, spread over namespaces", [4, 4, 4, 12], [0, 0, 0, 12], 12],
    ["all 11 of one namespace, and 1 of 30 in another", [11, 30], [0, 29], 1],
  ])("that drops %s (%j to %j) deletes %i", async (_case, before, next, deleted) => {
    const world = await after(spread(...before), spread(...next));
    expect(deletionsIn(world)).toHaveLength(deleted);
  });

  test.each([
    ["in one namespace", { shop: maps(12) }, { shop: maps(12, "new") }],
    ["across namespaces", spread(4, 4, 4), { ...spread(0, 0, 0), shop: maps(12) }],
  ])("keeps holding after its new objects %s have arrived", async (_case, before, next) => {
    const world = await after(before, next, next, { ...next, blog: maps(1) });
    await apply(world.emptyTable(), next);
    expect(deletionsIn(world)).toEqual([]);
    expect(world.writes.filter((write) => write.startsWith("create ConfigMap"))).toHaveLength(25);

    await apply(world, next, { allowDeletions: true });
    expect(deletionsIn(world)).toHaveLength(12);
  });

  test("that is corrected prunes as usual, and leaves no trace of the hold", async () => {
    const world = await after({ shop: maps(12) }, { shop: maps(1, "new") }, { shop: maps(11) });
    expect(deletionsIn(world).sort()).toEqual(["delete ConfigMap/shop/map-11", "delete ConfigMap/shop/new-0"]);
    expect(JSON.stringify([...world.objects])).not.toContain("deletion-held");
  });

  test.each([
    ["v1", CLAIM],
    ["v1", "PersistentVolume"],
    ["apiextensions.k8s.io/v1", CRD],
  ])("holds a single %s %s, and prunes the rest", async (apiVersion, kind) => {
    const managed = {
      managedResourceTypes: ["ConfigMap", kind],
      managedResourceNames: [{ resource: kind, resourceNames: ["it"] }],
    };
    const objects = [configMap("a"), { apiVersion, kind, metadata: { name: "it" } }];
    const world = await after({ shop: { ...managed, objects } }, { shop: managed });
    expect(deletionsIn(world)).toEqual(["delete ConfigMap/shop/a"]);
    await apply(world, { shop: managed }, { allowDeletions: true });
    expect(deletionsIn(world)).toHaveLength(2);
  });

  test("never deletes a CRD while an object of its kind is marked to be kept", async () => {
    const name = "widgets.example.com";
    const managed = { managedResourceTypes: [CRD], managedResourceNames: [{ resource: CRD, resourceNames: [name] }] };
    const definition = { apiVersion: "apiextensions.k8s.io/v1", kind: CRD, metadata: { name } };
    const world = await after({ shop: { ...managed, objects: [definition] } });
    world.edit("Widget/a", { kind: "Widget", metadata: { name: "a", uid: "a", ...KEEP } });
    await apply(world, { shop: managed }, { allowDeletions: true });
    expect(deletionsIn(world)).toEqual([]);

    world.edit("Widget/a", { metadata: { annotations: null } });
    await apply(world.emptyTable(), { shop: managed }, { allowDeletions: true });
    expect(deletionsIn(world)).toEqual([`delete ${CRD}/${name}`]);
  });

  test("holds an object whose deletion would take a claim along", async () => {
    const world = await after({ shop: maps(1) });
    const { uid } = world.objects.get("ConfigMap/shop/map-0").metadata;
    plant(world, CLAIM, "data", { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "map-0", uid }] });
    await apply(world, { shop: {} });
    expect(deletionsIn(world)).toEqual([]);
  });

  const theirs = { annotations: { "qontract.sha256sum": "0", "qontract.caller_name": "other" } };
  test.each([
    ["a few objects", 10, undefined, [1, 1]],
    ["many objects", 11, undefined, [0, 1]],
    ["a claim", 0, [CLAIM], [0, 1]],
    ["another caller's object", 0, ["ConfigMap", theirs], [0, 1]],
    ["an object that is marked to be kept", 0, ["ConfigMap", KEEP], [0, 0]],
  ])("deleting a namespace with %s", async (_case, size, planted, expected) => {
    const world = await after({ shop: maps(size) });
    if (planted) plant(world, planted[0], "it", planted[1]);
    await apply(world, { shop: { delete: true } });
    const unasked = deletionsIn(world).length;
    await apply(world, { shop: { delete: true } }, { allowDeletions: true });
    expect([unasked, deletionsIn(world).length]).toEqual(expected);
  });

  test.each([
    { annotations: { "argocd.argoproj.io/sync-options": "Validate=false,Prune=false" } },
    { annotations: { "argocd.argoproj.io/sync-options": "Delete=false" } },
    { labels: { "kustomize.toolkit.fluxcd.io/prune": "disabled" } },
    KEEP,
  ])("never deletes an object or a namespace with %j", async (metadata) => {
    const world = await after({ shop: { objects: [configMap("a", {}, metadata)] }, blog: {} });
    world.edit("Namespace/blog", { metadata });
    await apply(world, { shop: {}, blog: { delete: true } }, { allowDeletions: true, takeOver: true });
    expect(deletionsIn(world)).toEqual([]);
  });

  test("with no caller spares a caller's objects, and taking over spares what Kubernetes made", async () => {
    const world = new World(...KINDS);
    await run(world, { shop: maps(1) }, { caller: "ci" });
    plant(world, "ConfigMap", "kube-root-ca.crt");
    plant(world, "ServiceAccount", "default");
    plant(world, "Secret", "token", { annotations: { "kubernetes.io/service-account.name": "default" } });
    plant(world, CLAIM, "data-db-0", { managedFields: [{ manager: "kube-controller-manager" }] });
    plant(world, "ConfigMap", "stray", { managedFields: [{ manager: "kubectl-create" }] });
    const managedResourceTypes = ["ConfigMap", "ServiceAccount", "Secret", CLAIM];
    await apply(world, { shop: { managedResourceTypes } }, { takeOver: true, allowDeletions: true });
    expect(deletionsIn(world)).toEqual(["delete ConfigMap/shop/stray"]);
  });
});

test("a plan lists what is held and names the flag", async () => {
  const world = new World();
  await run(world, { shop: maps(11) });
  const result = await run(world, { shop: maps(1, "new") }, { dryRun: true });
  expect(result.errors).toEqual([
    "[hub/shop] Held 11 deletions: ConfigMap/map-0, ConfigMap/map-1, ConfigMap/map-10 and 8 more. " +
      "The tree would delete 11 of the 11 objects that it manages here. " +
      "Correct the tree or, if it is right, give --allow-deletions.",
  ]);
  expect(asMarkdown(result, true)).toMatch(/1 to create, 11 held[^]*- ConfigMap\/map-9 \(not in the tree\): held/);
  expect(world.writes).toHaveLength(12);
});

test("status and explain show a hold", async () => {
  const world = await push(await push(new World(), spread(6, 6)), spread(0, 0));
  expect(
    defaultController(sync)
      .reporting.rows(world.view())
      .map(({ state }) => state),
  ).toEqual(["InForce", "Held", "Held"]);
  for (const subject of [
    { kind: "Namespace", name: "team-0" },
    { kind: "ConfigMap", namespace: "team-1", name: "map-0" },
  ]) {
    expect(defaultController(sync).reporting.explain(world.view(), subject)).toMatchObject({
      state: "Held",
      message: expect.stringContaining("12 of the 12 objects that it manages on this cluster"),
      remedies: expect.arrayContaining([expect.stringContaining("--allow-deletions")]),
    });
  }
});

test("a push allows only its own deletions", async () => {
  const shop = { managedResourceTypes: [CLAIM] };
  const claim = { apiVersion: "v1", kind: CLAIM, metadata: { name: "data" } };
  const world = await push(new World(...KINDS), { shop: { objects: [claim] } });
  const backup = world.objects.get(`${CLAIM}/shop/data`);
  await push(world, { shop }, { allowDeletions: true });
  world.edit(`${CLAIM}/shop/data`, backup);
  world.now += 2 * 3_600_000;
  expect(deletionsIn(await world.settle())).toHaveLength(1);
  expect(deletionsIn(await push(world, { shop }, { allowDeletions: true }))).toHaveLength(2);
});

test("a push that has yet to take effect does not allow deleting what was created after it", async () => {
  const world = new World(...KINDS);
  await world.push({ shop: { managedResourceTypes: [CLAIM] } }, { allowDeletions: true, takeOver: true });
  world.edit("Namespace/shop", { kind: "Namespace", metadata: { name: "shop", uid: "shop" } });
  plant(world, CLAIM, "old", { creationTimestamp: "1970-01-01T00:00:00Z" });
  plant(world, CLAIM, "new", { creationTimestamp: "1970-01-02T00:00:00Z" });
  expect(deletionsIn(await world.settle())).toEqual([`delete ${CLAIM}/shop/old`]);
});

test.each([
  ["could tip the count delays", [5, 5, 5], 0],
  ["could not tip the count does not delay", [2, 2, 2], 4],
])("an unreadable namespace that %s the deletions of others", async (_case, sizes, deleted) => {
  const world = await push(new World(), spread(...sizes));
  world.intercept = (request) => (request === "get Namespace/team-2" ? refusal(500) : undefined);
  expect(deletionsIn(await push(world, spread(0, 0, 0)))).toHaveLength(deleted);
});

test("a crash after the new objects were created does not lift the hold", async () => {
  const world = await push(new World(), spread(6, 6));
  await world.push({ "team-0": maps(13, "new"), "team-1": {} });
  world.intercept = (request) => (request.endsWith("/new-12") ? Promise.reject(new Error("crash")) : undefined);
  await expect(world.settle()).rejects.toThrow("crash");
  world.intercept = () => undefined;
  expect(deletionsIn(await world.settle())).toEqual([]);
});

test("access that has expired is taken away, however many bindings that is", async () => {
  const world = new World(...KINDS);
  const access = [{ namespace: { $ref: "/namespaces/shop.yml" }, clusterRole: "view" }];
  const documents = {
    "data/role.yml": { $schema: "/access/role-1.yml", name: "dev", access, expirationDate: "2030-01-01" },
  };
  for (let index = 0; index < 11; index++) {
    const user = { name: `dev-${index}`, github_username: `dev-${index}`, roles: [{ $ref: "/role.yml" }] };
    documents[`data/user-${index}.yml`] = { $schema: "/access/user-1.yml", ...user };
  }
  await world.reconcile({ shop: { managedRoles: true } }, { documents });
  world.now = Date.parse("2030-01-02");
  await world.reconcile({ shop: { managedRoles: true } }, { documents });
  expect(deletionsIn(world)).toHaveLength(11);
});

test.each([
  ["is marked to be kept", KEEP, "It is marked helm.sh/resource-policy: keep"],
  ["owns a claim", {}, "--allow-deletions"],
])("an object that %s is not deleted to change an immutable field", async (_case, metadata, message) => {
  const world = new World(...KINDS);
  const service = (clusterIP) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "a", ...metadata },
    spec: { clusterIP },
  });
  await world.reconcile({ shop: { objects: [service("10.0.0.1")] } });
  const { uid } = world.objects.get("Service/shop/a").metadata;
  plant(world, CLAIM, "data", { ownerReferences: [{ apiVersion: "v1", kind: "Service", name: "a", uid }] });
  world.intercept = (request) => (/(merge|try) Service/.test(request) ? refusal(422, "field is immutable") : undefined);
  for (const dryRun of [true, false]) {
    const { errors } = await world.reconcile({ shop: { objects: [service("None")] } }, { dryRun });
    expect([[...errors], deletionsIn(world)]).toEqual([[expect.stringContaining(message)], []]);
  }
});
