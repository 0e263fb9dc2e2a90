import { expect, test } from "vitest";
import { resolveEntry } from "#engines/sync/desired.ts";
import { hashOf } from "#engines/sync/manifests/hash.ts";
import { load, namespaceFile, resource } from "#test/support/sync/documents.ts";
import { configMap } from "#test/support/sync/namespaces.ts";
import { served, World } from "../world.ts";

const [A, B] = ["a", "b"].map((name) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`);
const item = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
const list = (kind, ...items) => JSON.stringify({ apiVersion: "v1", kind, metadata: { resourceVersion: "" }, items });

async function objectsIn(text, entry = resource("/a.yml")) {
  const files = { "data/shop.yml": namespaceFile({ openshiftResources: [entry] }), "resources/a.yml": text };
  const { shop, errors } = load(files);
  const resolved = await Promise.all(shop.entries.map((one) => resolveEntry(one, async () => ({ key: "b" }))));
  return { errors, hashes: resolved.flatMap(({ desired }) => desired).map(({ manifest }) => hashOf(manifest)) };
}
const BOTH = { errors: [], hashes: [hashOf(item("a")), hashOf(item("b"))] };

test.each([
  ["two documents", `${A}---\n${B}`],
  ["empty documents and comments between them", `---\n# a\n---\n${A}---\n---\n${B}...\n---\n`],
  ["CRLF", `${A}---\n${B}`.replaceAll("\n", "\r\n")],
  ["a List", list("List", item("a"), item("b"))],
  ["a list of one kind", list("ConfigMapList", { metadata: { name: "a" } }, { metadata: { name: "b" } })],
  ["a List beside a document", `${A}---\n${list("List", item("b"))}\n---\n${list("List")}`],
])("a file with %s gives each object the hash that it has alone", async (_name, text) => {
  expect(await objectsIn(text)).toEqual(BOTH);
});

test.each(["b", "{{ vault('s', 'key') }}"])("a template may render several objects, with the name %s", async (name) => {
  const text = `${A}---\n${B.replace("name: b", `name: ${name}`)}`;
  expect(await objectsIn(text, { provider: "resource-template", path: "/a.yml" })).toEqual(BOTH);
});

test("a named object whose kind ends in List is one object", async () => {
  const allowed = { apiVersion: "example.com/v1", kind: "AllowList", metadata: { name: "a" }, items: ["x"] };
  expect((await objectsIn(allowed)).hashes).toEqual([hashOf(allowed)]);
});

test.each([
  ["a second document with no kind", `${A}---\nmetadata: {name: b}\n`, /it needs a kind \(resources\/a.yml:5\)/],
  ["a second document with a date", `${A}---\n${B}data:\n  day: 2026-01-05\n`, /unquoted date.*a.yml:9\)/],
  ["a document that is no map", `${A}---\nwords\n`, /document 2 must be a map/],
  ["an item with no name", "kind: List\nitems:\n- kind: A\n  metadata: {name: a}\n- kind: B\n", /name.*a.yml:5\)/],
  ["an item that is no map", list("List", item("a"), "b"), /items\[1\] must be a map/],
  ["a missing separator", `${A}${B}`, /two objects run together/],
  ["a key given twice", `${A}data: {a: b}\ndata: {c: d}\n`, /a key is given twice.*a.yml:5\)/],
  ["a List of nothing", list("List"), /it is empty/],
])("%s is an error, and the file gives no object", async (_name, text, error) => {
  expect(await objectsIn(text)).toEqual({ errors: [expect.stringMatching(error)], hashes: [] });
});

test("a manifest that names another namespace is an error, and what it left there before is not pruned", async () => {
  const world = new World();
  await world.reconcile({ shop: { objects: [configMap("old")] } });
  const objects = [configMap("a", {}, { namespace: "barn" }), configMap("b", {}, { namespace: "shop" })];
  const { errors } = await world.reconcile({ shop: { objects } });
  expect([...errors]).toEqual([expect.stringMatching(/a names the namespace barn.* in shop.*resources\/shop\/0.yml/)]);
  expect(world.writes).toEqual(["create ConfigMap/shop/b"]);
});

test("a cluster-scoped object may name any namespace", async () => {
  const world = new World(served("v1", "Widget", false));
  const objects = [{ apiVersion: "v1", kind: "Widget", metadata: { name: "a", namespace: "barn" } }];
  const managedResourceNames = [{ resource: "Widget", resourceNames: ["a"] }];
  const { errors } = await world.reconcile({ shop: { objects, managedResourceNames } });
  expect([[...errors], world.writes]).toEqual([[], ["create Namespace/shop", "create Widget/a"]]);
});
