import { expect, test } from "vitest";
import { bindingsAt } from "#engines/sync/desired.ts";
import { accessOf, userKeysOf } from "#engines/sync/tree/access.ts";
import {
  botFile,
  clusterFile,
  load,
  namespaceFile,
  ref,
  roleFile,
  treeOf,
  userFile,
} from "#test/support/sync/documents.ts";

const authOf = (...services: string[]) => services.map((service) => ({ service }));
const IN_SHOP = { namespace: ref("/shop.yml"), role: "view" };
const MIDNIGHT = Date.parse("2027-01-31T00:00:00Z");

const filesWith = ({ cluster = {}, shop = {}, role = {}, user = {}, more = {} }) => ({
  "data/prod.yml": clusterFile(cluster),
  "data/shop.yml": namespaceFile({ managedRoles: true, ...shop }),
  "data/dev.yml": roleFile({ access: [IN_SHOP], ...role }),
  "data/u.yml": userFile({ org_username: "org", github_username: "Hub", roles: [ref("/dev.yml")], ...user }),
  ...more,
});

test.each([
  [["oidc", "github-org-team"], [], { keys: ["org_username", "github_username"] }],
  [["github-org", "github-org-team"], [], { keys: ["github_username"] }],
  [["rhidp"], [], { keys: ["org_username"] }],
  [[], [], { keys: ["github_username"] }],
  [["ldap"], [], { keys: [], error: "[prod] auth service not implemented: ldap" }],
  [["ldap"], ["b", "a"], { keys: ["b", "a"] }],
])("auth %j with enforced keys %j gives %j", (services, enforced, result) => {
  expect(userKeysOf({ name: "prod", auth: authOf(...services) }, enforced)).toEqual(result);
});

const bothServices = { auth: authOf("oidc", "github-org") };
const bot = { "data/b.yml": botFile({ openshift_serviceaccount: "ci/robot", roles: [ref("/dev.yml")] }) };

test.each([
  ["one for each key", { cluster: bothServices }, {}, ["view-org", "view-Hub"]],
  ["one for keys of equal value", { cluster: bothServices, user: { github_username: "org" } }, {}, ["view-org"]],
  ["none for an empty key", { user: { github_username: "" } }, {}, []],
  ["those of enforced keys", {}, { userKeys: ["org_username"] }, ["view-org"]],
  ["one for a bot's account", { more: bot }, {}, ["view-Hub", "view-ci-robot"]],
  ["one for a user that the role names", { user: { roles: [] }, role: { users: [ref("/u.yml")] } }, {}, ["view-Hub"]],
  ["none without managedRoles", { shop: { managedRoles: false } }, {}, []],
  ["none in a namespace to delete", { shop: { delete: true } }, {}, []],
])("bindings: %s", (_name, changes, options, names) => {
  const { shop, errors } = load(filesWith(changes), options);
  expect([errors, shop.roleBindings.map(({ name }) => name)]).toEqual([[], names]);
});

test.each([
  [{ role: "view" }, false, "ClusterRole"],
  [{ role: "view" }, true, "Role"],
  [{ clusterRole: "view" }, true, "ClusterRole"],
])("%j with supportRoleRef %s binds a %s", (entry, supportRoleRef, kind) => {
  const { shop } = load(filesWith({ role: { access: [{ namespace: ref("/shop.yml"), ...entry }] } }), {
    supportRoleRef,
  });
  expect(bindingsAt("RoleBinding", shop.roleBindings, 0).desired[0].manifest).toEqual({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "RoleBinding",
    metadata: { name: "view-Hub" },
    roleRef: { kind, name: "view" },
    subjects: [{ kind: "User", name: "Hub" }],
  });
});

test.each([
  [
    true,
    [
      { name: "audit-Hub" },
      { name: "audit-ci-robot", subject: { kind: "ServiceAccount", name: "robot", namespace: "ci" } },
    ],
  ],
  [false, []],
])("managedClusterRoles: %s", (managedClusterRoles, bindings) => {
  const role = { access: [{ cluster: ref("/prod.yml"), clusterRole: "audit" }] };
  const { bundle } = load(filesWith({ cluster: { managedClusterRoles }, role, more: bot }));
  expect(bundle.clusters[0].clusterRoleBindings).toMatchObject(bindings);
});

test("the first binding of a name holds until its day begins, and then the next", () => {
  const later = roleFile({ access: [{ namespace: ref("/shop.yml"), clusterRole: "view" }], users: [ref("/u.yml")] });
  const files = filesWith({ role: { expirationDate: "2027-01-31" }, more: { "data/later.yml": later } });
  const { roleBindings } = load(files, { supportRoleRef: true }).shop;
  const at = (now: number) => {
    const { desired, changesAt } = bindingsAt("RoleBinding", roleBindings, now);
    return [desired.map(({ manifest }) => manifest.roleRef.kind), changesAt];
  };
  expect([at(MIDNIGHT - 1), at(MIDNIGHT)]).toEqual([
    [["Role"], MIDNIGHT],
    [["ClusterRole"], undefined],
  ]);
});

test.each([
  [{ cluster: { auth: authOf("ldap") } }, "[prod] auth service not implemented: ldap (data/prod.yml:3)"],
  [{ role: { expirationDate: "31/01/2027" } }, "expirationDate: expected a date such as 2027-01-31"],
  [{ more: { "data/b.yml": { ...bot["data/b.yml"], openshift_serviceaccount: "robot" } } }, "expected NAMESPACE/NAME"],
])("bindings that cannot be told block every deletion: %j", (changes, error) => {
  const { bundle, errors } = load(filesWith(changes));
  expect([errors, bundle.problems[0].only]).toEqual([[expect.stringContaining(error)], undefined]);
});

const namesake = (fields: object) => ({ "data/v.yml": userFile({ ...fields, roles: [ref("/dev.yml")] }) });

test.each([
  ["their org_username is among its users", {}, ["prod"]],
  ["it is not", { user: { roles: [] }, more: namesake({ org_username: "other" }) }, []],
  ["only their other name is", { user: { roles: [] }, more: namesake({ org_username: "Hub" }) }, []],
  ["a group names them", { role: { access: [{ cluster: ref("/prod.yml"), group: "admins" }] } }, ["prod"]],
  ["their role has expired", { role: { expirationDate: "2027-01-31" } }, []],
])("a person on an oidc cluster, where %s", (_name, changes, reached) => {
  const { clusters } = accessOf(treeOf(filesWith({ cluster: { auth: authOf("oidc") }, ...changes })), "org", MIDNIGHT);
  expect(clusters.map(({ cluster }) => cluster)).toEqual(reached);
});
