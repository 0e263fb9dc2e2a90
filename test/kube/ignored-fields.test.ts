import { expect, test } from "vitest";
import { parsePointer, withLiveValues } from "#kube/field-paths.ts";
import { ignoredFields, validateIgnoreFields } from "#kube/ignored-fields.ts";
import { deployment, ignoring, job, secret } from "#test/support/manifests.ts";

const object = (apiVersion, kind) => (fields, metadata) => ({ apiVersion, kind, metadata, ...fields });
const role = object("rbac.authorization.k8s.io/v1", "ClusterRole");
const claim = object("v1", "PersistentVolumeClaim");
const crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const webhook = (clientConfig, metadata) =>
  object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")(
    { webhooks: [{ clientConfig }] },
    metadata,
  );
const service = { name: "hook" };
const INJECTED = { annotations: { "cert-manager.io/inject-ca-from": "shop/ca" } };
const BUNDLE = "webhooks.0.clientConfig.caBundle";
const queued = { ...job(), metadata: { labels: { "kueue.x-k8s.io/queue-name": "a" } }, spec: { suspend: true } };
const REVISED = { annotations: { "deployment.kubernetes.io/revision": "4" } };

test.each([
  ["the rules of an aggregated role", role({ aggregationRule: {}, rules: [] }), ["rules"]],
  ["nothing of an ordinary role", role({ rules: [] }), []],
  ["an injected bundle", webhook({ url: "https://a", caBundle: "YQ==" }, INJECTED), [BUNDLE]],
  ["a service's placeholder bundle", webhook({ service, caBundle: "Cg==" }), [BUNDLE]],
  ["no bundle that the manifest gives", webhook({ service, caBundle: "YQ==" }), []],
  ["no bundle of a public address", webhook({ url: "https://a" }), []],
  ["no bundle of a CRD without a webhook", crd({ spec: { conversion: { strategy: "None" } } }, INJECTED), []],
  ["a blank volume name", claim({ spec: { volumeName: "" } }), ["spec.volumeName"]],
  ["no volume that the manifest names", claim({ spec: { volumeName: "a" } }), []],
  ["the suspension of a queued Job", queued, ["spec.suspend"]],
  ["an exported revision", deployment({}, REVISED), ["metadata.annotations.deployment.kubernetes.io/revision"]],
  ["pointers between commas", deployment({}, ignoring("/spec/a, /spec/b~1c")), ["spec.a", "spec.b/c"]],
  ["pointers in a YAML list", deployment({}, ignoring("- /spec/a\r\n- /spec/b\r\n")), ["spec.a", "spec.b"]],
  ["pointers in a JSON array", deployment({}, ignoring('["/spec/a b", "/spec/c,d"]')), ["spec.a b", "spec.c,d"]],
  ["a key of stringData as one of data", secret({ metadata: ignoring("/stringData/pin") }), ["data.pin"]],
])("ignores %s", (_name, manifest, paths) => {
  expect(ignoredFields(manifest, {}).map((path) => path.join("."))).toEqual(paths);
});

test.each([
  ["/spec/a, spec.b", /number 2, that is no JSON pointer/],
  ["/", /no JSON pointer/],
  ["/spec/a~b", /no JSON pointer/],
  ["[/spec/a]", /must be text that lists JSON pointers/],
  [["/spec/a"], /must be text/],
  ["/metadata/ownerReferences", /who owns it/],
  ["/metadata", /which object this is/],
  ["/a ".repeat(101), /over the limit of 100 pointers/],
  [`/${"a".repeat(500)}`, /of 500 characters/],
])("refuses the annotation %#", (pointers, fault) => {
  expect(validateIgnoreFields(deployment({}, ignoring(pointers)))).toMatch(fault);
});

const [main, proxy] = [(image) => ({ name: "main", image }), (image) => ({ name: "proxy", image })];

test.each([
  ["takes the live value", "/a/b", { a: { b: 1, c: 1 } }, { a: { b: 2, c: 2 } }, { a: { b: 2, c: 1 } }],
  ["leaves out what the live object lacks", "/a/b", { a: { b: 1 } }, {}, { a: {} }],
  ["keeps a field whose parent left the manifest", "/a/b", {}, { a: { b: 2, c: 2 } }, { a: { b: 2 } }],
  ["adds no empty parent", "/a/b", {}, {}, {}],
  ["pairs elements by name", "/a/0/image", { a: [main(1)] }, { a: [proxy(2), main(3)] }, { a: [main(3)] }],
  ["keeps a new element whole", "/a/*/image", { a: [main(1), proxy(1)] }, { a: [main(2)] }, { a: [main(2), proxy(1)] }],
  ["pairs other elements by place", "/a/1", { a: [1, 1] }, { a: [2, 3] }, { a: [1, 3] }],
  ["takes no inherited key for a field", "/constructor/name", {}, {}, {}],
])("following the live object %s", (_name, pointer, manifest, live, expected) => {
  expect(withLiveValues(manifest, live, [parsePointer(pointer)])).toStrictEqual(expected);
});
