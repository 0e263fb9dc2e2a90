import { describe, expect, test } from "vitest";
import { configMap, workload } from "#test/support/sync/namespaces.ts";
import { syncSandbox } from "#test/support/sync/sandbox.ts";
import { digest } from "#util/json.ts";

const bench = syncSandbox();
const { run, at, get } = bench;
const annotationsOf = async (subject) => (await get(subject)).metadata.annotations;

describe.concurrent("one run", () => {
  test("creates a namespace and its objects, changes, repairs and prunes them, and otherwise writes nothing", async () => {
    const web = workload("Deployment", "web", { container: { resources: { requests: { cpu: 1, memory: "1024Mi" } } } });
    const first = { life: { objects: [web, configMap("a", { kept: "1", dropped: "2" }), configMap("b")] } };
    const created = ["Namespace/life", "ConfigMap/a", "ConfigMap/b", "Deployment/web"];
    expect(await run(first, { dryRun: true })).toMatchObject({
      writes: [],
      told: created.map((one) => `apply ${one} planned`),
    });
    expect(await run(first)).toMatchObject({ errors: [], told: created.map((one) => `apply ${one} done`) });
    expect(await annotationsOf("ConfigMap/life/a")).toMatchObject({
      "qontract.integration": "openshift_resources",
      "qontract.integration_version": "1.9.3",
    });
    expect(await run(first)).toMatchObject({ writes: [], actions: [], unchanged: 4 });

    await bench.cluster.create(configMap("foreign", {}, { namespace: "life" }));
    await bench.cluster.patch(at("ConfigMap/life/a"), { data: { theirs: "3" } });
    await bench.cluster.patch(at("Deployment/life/web"), [
      { op: "replace", path: "/spec/template/spec/containers/0/image", value: "web:9" },
    ]);
    const second = { life: { objects: [web, configMap("a", { kept: "4" })] } };
    expect((await run(second, { dryRun: true })).actions).toMatchObject([
      {
        state: "revised",
        changes: [
          { path: "data.kept", before: '"1"', after: '"4"' },
          { path: "data.dropped", after: undefined },
        ],
      },
      {
        state: "drifted",
        changes: [{ path: "spec.template.spec.containers[main].image", before: '"web:9"', after: '"web:1"' }],
      },
      { verdict: "delete", name: "b" },
    ]);
    expect((await run(second)).told).toEqual([
      "apply ConfigMap/a done",
      "apply Deployment/web done",
      "delete ConfigMap/b done",
    ]);
    expect((await get("ConfigMap/life/a")).data).toEqual({ kept: "4", theirs: "3" });
    expect([await get("ConfigMap/life/b"), await get("ConfigMap/life/foreign")]).toMatchObject([undefined, {}]);
    expect((await run(second)).writes).toEqual([]);
    expect((await run({ life: { delete: true } })).told).toEqual(["delete Namespace/life done"]);
    expect((await run({ life: { delete: true } })).writes).toEqual([]);
  });

  const [a, both, onlyB] = [
    { caller: "A" },
    { caller: "B", allCallers: ["A", "B"] },
    { caller: "B", allCallers: ["B"] },
  ];
  test.for<[string, object, string]>([
    ["changed", a, "apply"],
    ["changed", both, "conflict"],
    ["changed", onlyB, "apply"],
    ["changed", { ...both, takeOver: true }, "apply"],
    ["identical", a, "nothing"],
    ["identical", both, "conflict"],
    ["identical", onlyB, "apply"],
    ["identical", { ...both, takeOver: true }, "apply"],
  ])("what A holds is %s for %j: %s", async ([state, options, verdict]) => {
    const namespace = `callers-${digest([state, options])}`;
    await run({ [namespace]: { objects: [configMap("a")] } }, a);
    const { errors, writes } = await run(
      { [namespace]: { objects: [configMap("a", state === "changed" ? {} : undefined)] } },
      options,
    );
    const conflict = `[hub/${namespace}] resource 'ConfigMap/a' present and managed by another caller: A`;
    expect([errors, writes.length]).toEqual([verdict === "conflict" ? [conflict] : [], Number(verdict === "apply")]);
    const holder = (await annotationsOf(`ConfigMap/${namespace}/a`))["qontract.caller_name"];
    expect(holder).toBe(verdict === "apply" ? options.caller : "A");
  });

  test("an error blocks the deletions of its own namespace, and one in the tree blocks all", async () => {
    const full = { objects: [configMap("old")] };
    await run({ troubled: full, calm: full });
    const dangling = { stray: { cluster: "missing" } };
    const blocked = "delete ConfigMap/old blocked";
    expect((await run({ troubled: {}, calm: {}, ...dangling })).told).toEqual([blocked, blocked]);
    expect(await run({ calm: {} }, { enableDeletion: false })).toMatchObject({ told: [blocked], errors: [] });

    const entries = [{ provider: "vault-secret", path: "no/such", version: 1 }];
    const { told, errors } = await run({ calm: {}, troubled: { entries } });
    expect(told).toEqual(["delete ConfigMap/old done", blocked]);
    expect(errors).toEqual([expect.stringMatching(/^\[hub\/troubled] secret not found: no\/such.*troubled\.yml:\d/)]);
  });

  test("an object that changes hands just before its deletion is kept", async () => {
    await run({ raced: { objects: [configMap("a")] } }, a);
    const claim = () =>
      bench.cluster.patch(at("ConfigMap/raced/a"), { metadata: { annotations: { "qontract.caller_name": "B" } } });
    const { told, errors } = await run({ raced: {} }, { ...a, onWrite: (_, send) => claim().then(send) });
    expect([told, errors, await get("ConfigMap/raced/a")]).toMatchObject([[], [], {}]);
  });

  test("taking over deletes what nobody owns, but only of the kinds that the tree asks for", async () => {
    await run({ swept: {} });
    const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: "p", uid: "1" }];
    for (const [name, metadata] of Object.entries({
      stray: {},
      child: { ownerReferences },
      argo: { labels: { "app.kubernetes.io/part-of": "argocd" } },
    })) {
      await bench.cluster.create(configMap(name, {}, { namespace: "swept", ...metadata }));
    }
    await bench.cluster.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "helm", namespace: "swept" } });
    const clusters = { hub: { managedClusterRoles: true } };
    expect((await run({ swept: {} }, { takeOver: true, clusters, dryRun: true })).told).toEqual([
      "delete ConfigMap/stray planned",
    ]);
  });

  test("a Secret follows the store, loses a dropped key, and goes with its last entry", async () => {
    const tree = { vault: { entries: [{ provider: "vault-secret", path: "shop/db", version: 1 }] } };
    await run(tree, { secrets: { "shop/db": { user: "hunter1", old: "hunter2" } } });
    const changed = await run(tree, { secrets: { "shop/db": { user: "hunter3" } } });
    expect((await get("Secret/vault/db")).data).toEqual({ user: btoa("hunter3") });
    expect(JSON.stringify(changed.actions)).not.toMatch(/hunter|aHVudGVy/);
    expect((await run({ vault: {} })).told).toEqual(["delete Secret/db done"]);
  });

  test("a refused write fails alone, and quotes no Secret and no environment", async () => {
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "tls" },
      type: "kubernetes.io/tls",
      stringData: { a: "hunter2" },
    };
    const env = [{ name: "KEY", value: "hunter2", valueFrom: { fieldRef: { fieldPath: "hunter2" } } }];
    const objects = [
      secret,
      workload("Deployment", "web", { container: { env } }),
      configMap("bad", { "a b": "" }),
      configMap("good"),
    ];
    const { told, errors } = await run({ refused: { objects } });
    expect(told.filter((one) => one.endsWith("done"))).toEqual([
      "apply Namespace/refused done",
      "apply ConfigMap/good done",
    ]);
    expect(errors.join()).toMatch(
      /ConfigMap bad: 422.*valid config key.*Deployment web: 422.*env.*error applying Secret tls: REDACTED/,
    );
    expect(errors.join()).not.toContain("hunter2");
  });

  test("a CRD and its object arrive in one run, and a cluster-scoped object has one namespace", async () => {
    const name = "widgets.example.com";
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    const spec = { group: "example.com", scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions };
    const crd = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name }, spec };
    const owner = { objects: [crd], managedResourceNames: [{ resource: crd.kind, resourceNames: [name] }] };
    const user = { objects: [{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" } }] };
    const { told, errors } = await run({ owner, user }, { timeoutMs: 60_000 });
    expect([told.at(-1), errors]).toEqual(["apply Widget/w done", []]);
    expect((await run({ owner, user })).writes).toEqual([]);

    const disputed = await run({ owner, user: { ...owner, objects: [], managedResourceTypes: [crd.kind] } });
    expect(disputed).toMatchObject({
      writes: [],
      errors: [expect.stringContaining("Cluster resource defined in multiple namespaces.")],
    });
  });

  test("objects wait for a namespace that something else creates", async () => {
    const tree = { late: { managedByExternal: true, objects: [configMap("a")] } };
    expect(await run(tree)).toMatchObject({
      errors: [],
      writes: [],
      warnings: ["[hub/late] namespace does not exist (yet)."],
    });
    expect((await run(tree, { waitForNamespace: true })).told).toEqual(["apply ConfigMap/a failed"]);
    const waiting = run(tree, { waitForNamespace: true, timeoutMs: 60_000 });
    await run({ late: {} });
    expect((await waiting).told).toEqual(["apply ConfigMap/a done"]);
  });

  test("a service account's token is asked for once, and copied when it is issued", async () => {
    const openshiftServiceAccountTokens = [
      { namespace: { $ref: "/namespaces/issuer.yml" }, serviceAccountName: "bot" },
    ];
    const tree = { issuer: { cluster: "other" }, reader: { openshiftServiceAccountTokens } };
    const settings = { clusters: { other: {} }, given: ["hub", "other"] };
    const request = (await run(tree, settings)).actions.find(({ kind }) => kind === "Secret");
    expect(request).toMatchObject({
      cluster: "other",
      name: expect.stringMatching(/^bot-token-\d{5}$/),
      outcome: "done",
    });
    expect((await run(tree, settings)).writes).toEqual([]);
    await bench.cluster.patch(at(`Secret/issuer/${request.name}`), { data: { token: btoa("issued") } });
    expect((await run(tree, settings)).told).toEqual(["apply Secret/other-issuer-bot done"]);
    expect(await get("Secret/reader/other-issuer-bot")).toMatchObject({
      type: "Opaque",
      data: { token: btoa("issued") },
    });
  });

  test("a role's bindings come and go with it", async () => {
    const access = [
      { namespace: { $ref: "/namespaces/bound.yml" }, clusterRole: "view" },
      { cluster: { $ref: "/hub.yml" }, clusterRole: "edit" },
    ];
    const settings = (expirationDate) => ({
      clusters: { hub: { managedClusterRoles: true } },
      caller: "access",
      documents: {
        "data/role.yml": { $schema: "/access/role-1.yml", name: "dev", access, expirationDate },
        "data/user.yml": {
          $schema: "/access/user-1.yml",
          name: "Dev",
          github_username: "dev",
          roles: [{ $ref: "/role.yml" }],
        },
      },
    });
    const tree = { bound: { managedRoles: true } };
    await run(tree, settings("2999-01-01"));
    expect(await get("RoleBinding/bound/view-dev")).toMatchObject({ subjects: [{ kind: "User", name: "dev" }] });
    expect((await run(tree, settings("2999-01-01"))).writes).toEqual([]);
    const { actions } = await run(tree, settings("2001-01-01"));
    expect(actions.map(({ verdict, namespace, name }) => [verdict, namespace, name].join())).toEqual([
      "delete,bound,view-dev",
      "delete,cluster,edit-dev",
    ]);
  });

  test("a cluster is reached as its document says: the reader only plans, and the administrator also prunes", async ({
    expect,
  }) => {
    await run({ guarded: { objects: [configMap("a"), configMap("b")] } });
    const server = bench.sandbox.api.address;
    const secrets = {
      reader: { server, token: await bench.tokenFor("reader", ["get", "list"]) },
      admin: { server, token: await bench.tokenFor("boss", ["*"]) },
    };
    const [automationToken, clusterAdminAutomationToken] = ["reader", "admin"].map((path) => ({
      path,
      field: "token",
    }));
    const hub = { serverUrl: server, insecureSkipTLSVerify: true, automationToken, clusterAdminAutomationToken };
    const settings = { given: [], secrets, clusters: { hub } };
    const objects = [configMap("a", { mode: "slow" })];
    const planned = () => run({ guarded: { objects } }, { ...settings, dryRun: true });
    await expect.poll(planned, { timeout: 30_000 }).toMatchObject({
      errors: [],
      actions: [{ approximate: true, changes: [{ path: "data.mode" }] }, { outcome: "planned" }],
    });
    expect((await run({ guarded: { objects } }, settings)).told).toEqual([
      "apply ConfigMap/a failed",
      "delete ConfigMap/b blocked",
    ]);
    const { actions } = await run({ guarded: { objects, clusterAdmin: true } }, settings);
    expect(actions).toMatchObject([0, 1].map(() => ({ outcome: "done", privileged: true })));
  });
});
