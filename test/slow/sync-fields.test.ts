import { describe, expect, test } from "vitest";
import { autoscaler, deployment, ignoring, job, LEGACY, networkPolicy, secret } from "#test/support/manifests.ts";
import { configMap } from "#test/support/sync/namespaces.ts";
import { syncSandbox } from "#test/support/sync/sandbox.ts";

const bench = syncSandbox();
const { run, at, get } = bench;
const QUIET = { errors: [], writes: [], actions: [] };
const large = (keys) => ({ ...keys, filler: "x".repeat(300_000) });

describe.concurrent("a field that the server does not know", () => {
  test.each([
    ["plan-new", true, []],
    ["apply-new", false, []],
    ["plan-changed", true, [networkPolicy("from")]],
    ["apply-changed", false, [networkPolicy("from")]],
  ])("fails its object alone, with its path: %s", async (name, dryRun, before) => {
    if (before.length > 0) await run({ [name]: { objects: before } });
    const { errors, told } = await run({ [name]: { objects: [networkPolicy("form"), configMap("a")] } }, { dryRun });
    expect(errors).toEqual([expect.stringContaining('only-web: unknown field "spec.ingress[0].form"')]);
    expect(told).toContain(`apply ConfigMap/a ${dryRun ? "planned" : "done"}`);
    const live = await bench.cluster.get({ ...networkPolicy("from"), metadata: { namespace: name, name: "only-web" } });
    expect(live?.spec.ingress).toEqual(before[0]?.spec.ingress);
  });

  test("is named in a Secret, whose values are not", async () => {
    await run({ typo: { objects: [secret({ stringData: { pin: "1" } })] } });
    const { errors } = await run({ typo: { objects: [secret({ stringdata: { pin: "hunter2" } })] } });
    expect(errors).toEqual([expect.stringContaining('unknown field "stringdata"')]);
    expect(errors[0]).not.toContain("hunter2");
  });

  test("fails an object that is too large to merge", async () => {
    await run({ whole: { objects: [configMap("a", large())] } });
    const { errors } = await run({ whole: { objects: [{ ...configMap("a", large()), imutable: true }] } });
    expect(errors).toEqual([expect.stringContaining('unknown field "imutable"')]);
  });

  test("is accepted if it is one of OpenShift's legacy fields", async () => {
    expect((await run({ legacy: { objects: LEGACY } })).errors).toEqual([]);
    expect(await run({ legacy: { objects: LEGACY } })).toMatchObject(QUIET);
  });
});

describe.concurrent("a field of another controller", () => {
  test("keeps an autoscaler's replicas through a repair, an edit and a recreation, and until it goes", async () => {
    const tree = (spec) => ({ scaled: { objects: [deployment({ replicas: 3, ...spec })] } });
    const replicas = async () => (await get("Deployment/scaled/web")).spec.replicas;
    await run(tree());
    const scaler = await bench.cluster.create({ ...autoscaler(), metadata: { namespace: "scaled", name: "web" } });
    await bench.cluster.patch(at("Deployment/scaled/web"), { spec: { replicas: 11 } });
    expect(await run(tree())).toMatchObject(QUIET);

    const edit = { strategy: { type: "Recreate" } };
    const planned = await run(tree(edit), { dryRun: true });
    expect(planned.actions[0].changes.map(({ path }) => path)).not.toContain("spec.replicas");
    expect([(await run(tree(edit))).errors, await replicas()]).toEqual([[], 11]);

    const labels = { app: "other" };
    const moved = {
      ...edit,
      selector: { matchLabels: labels },
      template: { ...deployment().spec.template, metadata: { labels } },
    };
    expect([(await run(tree(moved))).errors, await replicas()]).toEqual([[], 11]);

    await bench.cluster.delete(scaler);
    await run(tree(moved));
    expect(await replicas()).toBe(3);
  });

  test.each([
    ["merged", (keys) => keys],
    ["replaced", large],
  ])("is left alone where the annotation lists it, in an object that is %s", async (name, sized) => {
    const tree = (mode) => ({
      [name]: { objects: [configMap("a", sized({ token: "", mode }), ignoring("/data/token"))] },
    });
    await run(tree("fast"));
    await bench.cluster.patch(at(`ConfigMap/${name}/a`), { data: { token: "theirs" } });
    expect(await run(tree("fast"))).toMatchObject(QUIET);
    await run(tree("slow"));
    expect((await get(`ConfigMap/${name}/a`)).data).toMatchObject({ token: "theirs", mode: "slow" });
  });
});

test.concurrent("a key that leaves a Secret which was too large to merge is removed", async () => {
  for (const stringData of [large({ kept: "1" }), { kept: "1" }])
    await run({ shrunk: { objects: [secret({ stringData })] } });
  expect(Object.keys((await get("Secret/shrunk/keys")).data)).toEqual(["kept"]);
});

describe.concurrent("a Job that is gone", () => {
  test("runs once for each version of its manifest if it has a TTL, also when a run takes over", async () => {
    const tree = (version) => ({ once: { objects: [job(0, version)] } });
    await run(tree("1"));
    await bench.cluster.delete(at("Job/once/migrate"));
    for (const settings of [{ dryRun: true }, { takeOver: true }, {}]) {
      expect(await run(tree("1"), settings)).toMatchObject(QUIET);
    }
    expect((await run(tree("2"))).told).toEqual(["apply Job/migrate done"]);
    await bench.cluster.delete(at("Job/once/migrate"));
    expect(await run(tree("2"))).toMatchObject(QUIET);
  });

  test("is created again if it has none", async () => {
    await run({ again: { objects: [job()] } });
    await bench.cluster.delete(at("Job/again/migrate"));
    expect((await run({ again: { objects: [job()] } })).told).toEqual(["apply Job/migrate done"]);
    expect(await get("ConfigMap/again/tender-job-runs")).toBeUndefined();
  });
});

describe.concurrent("what was added in the cluster", () => {
  const user = (name) => ({ apiGroup: "rbac.authorization.k8s.io", kind: "User", name });
  const binding = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "RoleBinding",
    metadata: { name: "viewers" },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" },
    subjects: [user("developer")],
  };
  const denial = { ...networkPolicy("from"), spec: { podSelector: {}, policyTypes: ["Ingress"] } };

  test.each([
    ["subject", binding, { subjects: [user("developer"), user("stranger")] }],
    ["rule", networkPolicy("from"), { spec: { ingress: [...networkPolicy("from").spec.ingress, {}] } }],
    ["first-rule", denial, { spec: { ingress: [{}] } }],
  ])("is removed: %s", async (namespace, manifest, edit) => {
    const tree = { [namespace]: { objects: [manifest] } };
    const target = { ...manifest, metadata: { ...manifest.metadata, namespace } };
    await run(tree);
    const { metadata: _metadata, ...before } = await bench.cluster.get(target);
    await bench.cluster.patch(target, edit);
    expect((await run(tree)).errors).toEqual([]);
    expect(await bench.cluster.get(target)).toMatchObject(before);
    expect((await bench.cluster.get(target)).spec).toEqual(before.spec);
    expect(await run(tree)).toMatchObject(QUIET);
  });
});
