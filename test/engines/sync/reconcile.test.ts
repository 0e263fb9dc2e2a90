import { expect, test } from "vitest";
import { configMap } from "#test/support/sync/namespaces.ts";
import { refusal, served, World } from "./world.ts";

const thing = (apiVersion, kind, name = "a", spec = {}) => ({ apiVersion, kind, metadata: { name }, spec });
const actionsOf = ({ findings }) =>
  findings.filter(({ outcome }) => outcome).map(({ verdict, kind, outcome }) => `${verdict} ${kind} ${outcome}`);
const names = (resource, ...resourceNames) => [{ resource, resourceNames }];
const SHOP = { shop: { objects: [configMap("a")] } };

test.each([
  ["new", [configMap("a"), configMap("b")], "apply ConfigMap planned"],
  ["changed", [configMap("a", {})], "apply ConfigMap planned"],
  ["deleted", [], "delete ConfigMap blocked"],
])("a dry run with one %s object, and deletion off, has one action", async (_name, objects, action) => {
  const world = new World();
  await world.reconcile(SHOP);
  const report = await world.reconcile({ shop: { objects } }, { dryRun: true, enableDeletion: false });
  expect([actionsOf(report), report.privileged, world.writes]).toEqual([[action], false, []]);
});

test("a converged namespace costs one read and one list for each kind, however many objects it has", async () => {
  const world = new World();
  const tree = { shop: { objects: ["a", "b", "c"].map((name) => configMap(name)) } };
  await world.reconcile(tree);
  const { counts } = await world.reconcile(tree);
  expect(world.requests).toEqual(["get Namespace/shop", "list ConfigMap", "list Secret"]);
  expect(counts).toEqual([{ integration: "openshift_resources", kind: "ConfigMap", current: 3, desired: 3 }]);
});

test.each([
  ["is listed", "fully.qualified/v1", {}, ["list Kind"]],
  [
    "is read by name",
    "fully.qualified/v1",
    { managedResourceNames: names("Kind.fully.qualified", "a") },
    ["get Kind/shop/a"],
  ],
  ["that only another group serves is not read", "other/v1", {}, []],
])("a qualified kind %s", async (_name, apiVersion, fields, requests) => {
  const world = new World(served(apiVersion, "Kind"));
  const { counts, warnings } = await world.reconcile({
    shop: { managedResourceTypes: ["Kind.fully.qualified"], ...fields },
  });
  expect(world.requests.filter((request) => request.includes("Kind"))).toEqual(requests);
  expect(counts).toMatchObject([{ kind: "Kind.fully.qualified", current: 0 }]);
  expect([...warnings]).toEqual(requests.length > 0 ? [] : ["[hub] cluster has no API resource Kind.fully.qualified."]);
});

test.each([
  [
    { objects: [thing("v1", "Service")], managedResourceTypes: ["ConfigMap"] },
    "unknown kind: Service. hint: is it missing",
  ],
  [
    { objects: [configMap("b")], managedResourceNames: names("ConfigMap", "a") },
    "desired item is not managed: ConfigMap/b.",
  ],
  [{ objects: [configMap("b"), configMap("b")] }, "desired item already exists: ConfigMap/b."],
  [
    { managedResourceTypes: ["Unserved", "ConfigMap", "Namespace"] },
    "Cluster-scoped resource Namespace must be managed by name only.",
  ],
  [{ managedResourceTypes: ["ConfigMap", "Rule"] }, "Ambiguous resource type: Rule."],
  [{ managedResourceNames: names("Secret", "a") }, "Non-managed resource name Secret"],
])("%j is an error, and nothing is pruned", async (shop, message) => {
  const world = new World(served("a/v1", "Rule"), served("b/v1", "Rule"));
  await world.reconcile(SHOP);
  expect([...(await world.reconcile({ shop })).errors]).toEqual([expect.stringContaining(`[hub/shop] ${message}`)]);
  expect(world.objects.has("ConfigMap/shop/a")).toBe(true);
});

test.each([
  ["no kind is managed", { objects: [configMap("b")], managedResourceTypes: [] }, {}],
  ["the names leave it out", { managedResourceNames: names("ConfigMap", "b") }, {}],
  ["the list of names is empty", { managedResourceNames: names("ConfigMap") }, { takeOver: true }],
  ["the integration is disabled", {}, { clusters: { hub: { disable: { integrations: ["openshift-resources"] } } } }],
])("nothing is written where %s", async (_name, shop, settings) => {
  const world = new World();
  await world.reconcile(SHOP);
  expect([[...(await world.reconcile({ shop }, settings)).errors], world.writes]).toEqual([[], []]);
});

test("a kind that is managed under two spellings does not prune its own objects", async () => {
  const world = new World(served("apps/v1", "Deployment"));
  const tree = {
    shop: { objects: [thing("apps/v1", "Deployment")], managedResourceTypes: ["Deployment", "Deployment.apps"] },
  };
  await world.reconcile(tree);
  expect(actionsOf(await world.reconcile(tree))).toEqual([]);
});

test.each([
  ["ConfigMap", 500, 1],
  ["Secret", 403, 0],
])("a list of %s that fails with %i makes %i errors", async (kind, status, errors) => {
  const world = new World();
  world.intercept = (request) => (request === `list ${kind}` ? refusal(status) : undefined);
  expect((await world.reconcile(SHOP)).errors.size).toBe(errors);
  expect(world.objects.has("ConfigMap/shop/a")).toBe(errors === 0);
});

test.each([
  ["shop", "create ProjectRequest/shop"],
  ["openshift-logging", "create Namespace/openshift-logging"],
])("where projects are served, %s takes %s", async (name, write) => {
  const world = new World(served("project.openshift.io/v1", "Project", false));
  await world.reconcile({ [name]: {} });
  expect(world.writes).toEqual([write]);
});

test.each([
  [422, "metadata.resourceVersion: Invalid value: 0x0: must be specified", ["merge", "merge", "merge"]],
  [415, "the body of the request was in an unknown format", ["merge", "merge"]],
  [413, "Request entity too large", ["merge", "merge"]],
  [422, "spec.host: field is immutable", ["merge", "delete", "create"]],
  [409, "the object has been modified", ["merge", "merge"]],
])("a Route that is refused with %i %s takes %j", async (status, message, verbs) => {
  const world = new World(served("route.openshift.io/v1", "Route"));
  const tree = (host) => ({ shop: { objects: [thing("route.openshift.io/v1", "Route", "a", { host })] } });
  await world.reconcile(tree("old"));
  world.intercept = (request) =>
    request.startsWith("merge") && world.writes.length === 1 ? refusal(status, message) : undefined;
  expect(actionsOf(await world.reconcile(tree("new")))).toEqual(["apply Route done"]);
  expect(world.writes).toEqual(verbs.map((verb) => `${verb} Route/shop/a`));
  expect(world.objects.get("Route/shop/a").spec.host).toBe("new");
});
