import { expect, test } from "vitest";
import { workload } from "#test/support/sync/namespaces.ts";
import { served, World } from "../world.ts";

const object = (apiVersion, kind, content, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: "a", ...metadata },
  ...content,
});
const RBAC = "rbac.authorization.k8s.io/v1";
const [a, b] = [{ name: "a" }, { name: "b" }];
const binding = (metadata = {}) => object(RBAC, "RoleBinding", { subjects: [a] }, metadata);
const policy = (spec) => object("networking.k8s.io/v1", "NetworkPolicy", { spec: { podSelector: {}, ...spec } });
const pods = (spec) => ({ spec: { template: { spec } } });
const running = (kind, spec) => ({ ...workload(kind, "a"), ...pods(spec) });
const job = (spec) => object("batch/v1", "Job", pods(spec));
const custom = (content, metadata = {}) => object("example.com/v1", "Thing", content, metadata);

/** The requests and the live object after a reconcile that follows an edit in the cluster. */
async function afterEdit(manifest, edit) {
  const world = new World(served(manifest.apiVersion, manifest.kind));
  const subject = `${manifest.kind}/shop/a`;
  await world.reconcile({ shop: { objects: [manifest] } });
  world.edit(subject, edit);
  const { errors } = await world.reconcile({ shop: { objects: [manifest] } });
  expect([...errors]).toEqual([]);
  return { tried: world.requests.includes(`try ${subject}`), live: world.objects.get(subject) };
}

test.each([
  ["a subject of a binding", binding(), { subjects: [a, b] }],
  ["a verb of a role", object(RBAC, "Role", { rules: [{ verbs: ["get"] }] }), { rules: [{ verbs: ["get", "*"] }] }],
  ["a rule of a policy", policy({ ingress: [{ from: [a] }] }), { spec: { ingress: [{ from: [a] }, {}] } }],
  ["an element of a custom resource", custom({ spec: { hosts: ["a"] } }), { spec: { hosts: ["a", "b"] } }],
])("%s that was added in the cluster is removed", async (_name, manifest, edit) => {
  expect((await afterEdit(manifest, edit)).live).toMatchObject(manifest);
});

test("a rule that was added to a policy that denies everything is removed", async () => {
  const { live } = await afterEdit(policy({}), { spec: { ingress: [{}] } });
  expect(live.spec).toEqual({ podSelector: {}, ingress: [] });
});

test("an argument that was added to a container is drift", async () => {
  const withArgs = (...args) => ({ containers: [{ ...a, args }] });
  expect((await afterEdit(running("Deployment", withArgs("x")), pods(withArgs("x", "y")))).tried).toBe(true);
});

test.each([
  ["a container", running("Deployment", { containers: [a] }), pods({ containers: [a, b] })],
  ["a toleration", running("Deployment", { tolerations: [a] }), pods({ tolerations: [a, b] })],
  ["an argument of a Job", job({ containers: [{ ...a, args: [] }] }), pods({ containers: [{ ...a, args: ["x"] }] })],
  ["a pull secret", object("v1", "ServiceAccount", { imagePullSecrets: [a] }), { imagePullSecrets: [a, b] }],
  ["a finalizer", custom({}, { finalizers: ["a"] }), { metadata: { finalizers: ["a", "b"] } }],
  ["an ignored subject", binding({ annotations: { "tender.dev/ignore-fields": "/subjects" } }), { subjects: [a, b] }],
])("%s that was added in the cluster is no drift", async (_name, manifest, edit) => {
  expect(await afterEdit(manifest, edit)).toMatchObject({ tried: false, live: edit });
});
