import fc from "fast-check";
import { expect, test } from "vitest";
import { threeWayPatch } from "#kube/three-way.ts";

const SERVICE = { apiVersion: "v1", kind: "Service" };
const DEPLOYMENT = { apiVersion: "apps/v1", kind: "Deployment" };
const WIDGET = { apiVersion: "example.com/v1", kind: "Widget" };

const ports = (...list) => ({ spec: { ports: list } });
const finalizers = (...list) => ({ metadata: { finalizers: list } });
const strategy = (fields) => ({ spec: { strategy: fields } });
const [TCP, UDP] = ["TCP", "UDP"].map((protocol) => ({ port: 53, protocol }));
const REPLACE = { $patch: "replace" };

test.each([
  ["a dropped field goes, and a foreign one stays", WIDGET, [{ a: 1 }, {}, { a: 1, b: 2 }], { a: null }],
  ["a field that is gone already needs nothing", WIDGET, [{ a: 1 }, {}, {}], undefined],
  ["a null needs nothing where the field is missing", WIDGET, [{}, { a: null }, {}], undefined],
  [
    "a key named like an inherited one is a key",
    WIDGET,
    [{ toString: "a" }, {}, { toString: "a" }],
    { toString: null },
  ],
  ["integers differ in their 64th bit", WIDGET, [{}, { a: 2n ** 62n + 1n }, { a: 2n ** 62n }], { a: 2n ** 62n + 1n }],
  ["a custom resource's list is replaced", WIDGET, [{}, ports(TCP), ports(TCP, { port: 1 })], ports(TCP)],
  ["a foreign element needs nothing", SERVICE, [ports(TCP), ports(TCP), ports({ port: 1 }, TCP)], undefined],
  [
    "elements pair by key",
    SERVICE,
    [ports({ port: 1 }, TCP), ports(UDP, { port: 2 }), ports({ port: 1 }, { ...TCP, targetPort: 53 })],
    {
      spec: {
        ports: [UDP, { port: 2 }, { port: 1, $patch: "delete" }],
        "$setElementOrder/ports": [{ port: 53 }, { port: 2 }],
      },
    },
  ],
  [
    "a repeated key is added by replacing",
    SERVICE,
    [ports(TCP), ports(TCP, UDP), ports(TCP)],
    ports(TCP, UDP, REPLACE),
  ],
  ["and removed by replacing", SERVICE, [ports(TCP, UDP), ports(TCP), ports(TCP, UDP)], ports(TCP, REPLACE)],
  ["an element with no key is left to the server", SERVICE, [{}, ports("80"), ports(TCP)], ports("80")],
  [
    "a list of values merges as a set",
    SERVICE,
    [finalizers("old"), finalizers("new"), finalizers("old", "theirs")],
    {
      metadata: {
        finalizers: ["new"],
        "$deleteFromPrimitiveList/finalizers": ["old"],
        "$setElementOrder/finalizers": ["new"],
      },
    },
  ],
  [
    "a union keeps only the wanted member",
    DEPLOYMENT,
    [{}, strategy({ type: "Recreate" }), strategy({ type: "RollingUpdate", rollingUpdate: {} })],
    strategy({ type: "Recreate", $retainKeys: ["type"] }),
  ],
])("%s", (_name, kind, [last, want, live], body) => {
  const verb = kind === WIDGET ? "merge" : "strategic-merge";
  expect(threeWayPatch(kind, { last, want, live })).toEqual(body && { verb, body });
});

test("an object that is as wanted needs no patch, whatever was applied before", () => {
  const service = fc
    .array(fc.oneof(fc.constantFrom(TCP, UDP, { port: 1 }), fc.jsonValue()))
    .map((list) => ports(...list));
  const needsNone = (last, want) => threeWayPatch(SERVICE, { last, want, live: want }) === undefined;
  fc.assert(fc.property(service, service, needsNone), { seed: 5 });
});

test.each([
  ["keeps them beside ours", { finalizers: ["ours"] }, undefined],
  ["keeps them when the last of ours goes", {}, { metadata: { finalizers: ["theirs"] } }],
])("with other controllers' finalizers on a custom resource, a patch %s", (_name, metadata, body) => {
  const [last, live] = [["ours"], ["theirs", "ours"]].map((finalizers) => ({ metadata: { finalizers } }));
  const widgets = { apiVersion: "example.com/v1", kind: "Widget" };
  expect(threeWayPatch(widgets, { last, want: { metadata }, live })?.body).toEqual(body);
});

test("other controllers' labels stay when the last of ours goes", () => {
  const [last, live] = [{ ours: "1" }, { ours: "1", theirs: "2" }].map((labels) => ({ metadata: { labels } }));
  const patch = threeWayPatch({ apiVersion: "v1", kind: "ConfigMap" }, { last, want: { metadata: {} }, live });
  expect(patch.body).toEqual({ metadata: { labels: { ours: null } } });
});
