import { describe, expect, test } from "vitest";
import { configMap, RECYCLED, workload } from "#test/support/sync/namespaces.ts";
import { Crash, syncSandbox } from "#test/support/sync/sandbox.ts";

const bench = syncSandbox();
const { run, at, get } = bench;

type Manifest = { kind: string };

const secret = (type) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "it" }, type, stringData: { a: "b" } });
const service = (spec) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "it" },
  spec: { selector: { app: "it" }, ports: [{ port: 80 }], ...spec },
});
const job = (image) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "it" },
  spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } } },
});
const recreated = (app) => workload("Deployment", "it", { labels: { app }, strategy: { type: "Recreate" } });
const claim = (storage) => ({
  accessModes: ["ReadWriteOnce"],
  storageClassName: "growing",
  resources: { requests: { storage } },
});

function childOf({ apiVersion, kind, metadata: { name, uid, namespace } }, metadata) {
  return { namespace, ownerReferences: [{ apiVersion, kind, name, uid, controller: true }], ...metadata };
}

const pod = (metadata, spec = {}) =>
  bench.cluster.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata,
    spec: { containers: [{ name: "main", image: "web:1" }], ...spec },
  });

/** Kills the run once so many writes have landed. It also stands in for the garbage collector's part in an orphaning. */
function crashAfter(count) {
  return async (write, send) => {
    if (count === 0) throw new Crash();
    const answer = await send();
    const { resource, target, propagation } = write;
    if (propagation === "Orphan")
      await bench.cluster.patch({ ...resource, ...target }, { metadata: { finalizers: null } });
    if (answer.ok && --count === 0) throw new Crash();
    return answer;
  };
}

/** Applies the tree with a crash after that many writes, and then without one. */
async function expectToSurvive(tree, writes) {
  await expect(run(tree, { onWrite: crashAfter(writes) })).rejects.toThrow(Crash);
  expect((await run(tree, { onWrite: crashAfter(Infinity) })).errors).toEqual([]);
}

describe.concurrent("a refused apply", () => {
  test.for<[string, string, Manifest, Manifest]>([
    ["secret", "Secret", secret("Opaque"), secret("example.com/other")],
    ["job", "Job.batch", job("a:1"), job("a:2")],
    ["service", "Service", service({}), service({ clusterIP: "None" })],
    ["deployment", "Deployment.apps", recreated("old"), recreated("new")],
  ])("of an immutable field recreates a %s, even across a crash", async ([namespace, kind, before, after]) => {
    const tree = (object) => ({ [namespace]: { objects: [object], managedResourceTypes: [kind] } });
    const uid = async () => (await get(`${before.kind}/${namespace}/it`)).metadata.uid;
    await run(tree(before));
    const first = await uid();
    expect((await run(tree(after), { dryRun: true })).actions).toMatchObject([
      { remark: expect.stringContaining("created again") },
    ]);
    expect(await run(tree(after))).toMatchObject({ errors: [], told: [`apply ${kind}/it done`] });
    expect(await uid()).not.toBe(first);
    expect((await run(tree(after))).writes).toEqual([]);

    await expectToSurvive(tree(before.kind === "Service" ? service({ clusterIP: "10.0.0.77" }) : before), 1);
    expect(await uid()).toBeDefined();
  });

  test("deletes nothing for a manifest that could not be created, nor a kind that has no recovery", async () => {
    const frozen = (data) => ({ ...configMap("frozen", data), immutable: true });
    await run({ kept: { objects: [secret("Opaque"), frozen({ a: "1" })] } });
    const { told, writes } = await run({ kept: { objects: [secret("kubernetes.io/tls"), frozen({ a: "2" })] } });
    expect(told).toEqual(["apply ConfigMap/frozen failed", "apply Secret/it failed"]);
    expect(writes.map(({ verb }) => verb)).not.toContain("delete");
  });

  test("of too long an annotation creates and replaces the object without it", async () => {
    const large = (name, key) => configMap(name, { [key]: "x".repeat(300_000) });
    await run({ large: { objects: [configMap("grown"), large("born", "a")] } });
    const tree = { large: { objects: [large("grown", "b"), large("born", "b")] } };
    expect((await run(tree)).errors).toEqual([]);
    for (const name of ["grown", "born"])
      expect(Object.keys((await get(`ConfigMap/large/${name}`)).data)).toEqual(["b"]);
    expect((await run(tree)).writes).toEqual([]);
  });

  test.for([0, 1, 2, 3])(
    "of a selector hands the old ReplicaSet over, with a crash after %i writes",
    async (writes) => {
      const namespace = `selector-${writes}`;
      await run({ [namespace]: { objects: [workload("Deployment", "web")] } });
      const old = await get(`Deployment/${namespace}/web`);
      for (const [name, image] of [
        ["current", "web:1"],
        ["earlier", "web:0"],
      ]) {
        const labels = { app: "web", "pod-template-hash": name };
        const replicaSet = workload("ReplicaSet", name, { labels, container: { image } });
        await bench.cluster.create({ ...replicaSet, metadata: childOf(old, { name, labels }) });
      }
      await expectToSurvive(
        { [namespace]: { objects: [workload("Deployment", "web", { labels: { tier: "front" } })] } },
        writes,
      );

      const { uid } = (await get(`Deployment/${namespace}/web`)).metadata;
      const { labels, ownerReferences } = (await get(`ReplicaSet/${namespace}/current`)).metadata;
      expect(labels).toEqual({ tier: "front", "pod-template-hash": "current" });
      expect(ownerReferences).toEqual([
        { apiVersion: "apps/v1", kind: "Deployment", name: "web", uid, controller: true },
      ]);
      expect((await get(`ReplicaSet/${namespace}/earlier`)).metadata.labels.app).toBe("web");
    },
  );

  test("waits for an orphaned workload to go, and a later run creates it", async () => {
    await run({ slow: { objects: [workload("Deployment", "web")] } });
    const tree = { slow: { objects: [workload("Deployment", "web", { labels: { tier: "front" } })] } };
    expect(await run(tree)).toMatchObject({
      told: ["apply Deployment/web failed"],
      errors: [expect.stringContaining("--timeout")],
    });
    const waiting = run(tree, { timeoutMs: 60_000 });
    await bench.cluster.patch(at("Deployment/slow/web"), { metadata: { finalizers: null } });
    expect(await waiting).toMatchObject({ told: ["apply Deployment/web done"], errors: [] });
  });

  test.for([1, 2])("of a claim template resizes its own claims, with a crash after %i writes", async (writes) => {
    const namespace = `storage-${writes}`;
    const tree = (size) => {
      const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim(size) }];
      return { [namespace]: { objects: [workload("StatefulSet", "db", { serviceName: "db", volumeClaimTemplates })] } };
    };
    await run(tree("1Gi"));
    const storageClass = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name: "growing" } };
    await bench.cluster.apply({ ...storageClass, provisioner: "example.com/disks", allowVolumeExpansion: true });
    const data = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data-db-0", namespace } };
    await bench.cluster.create({ ...data, spec: claim("1Gi") });
    await bench.cluster.patch(data, { status: { phase: "Bound", capacity: { storage: "1Gi" } } }, "status");
    const shared = { ...data, metadata: { name: "shared", namespace } };
    await bench.cluster.create({ ...shared, spec: claim("1Gi") });
    await bench.cluster.patch(shared, { status: { phase: "Bound", capacity: { storage: "1Gi" } } }, "status");
    const volumes = ["data-db-0", "shared"].map((name) => ({ name, persistentVolumeClaim: { claimName: name } }));
    await pod(childOf(await get(`StatefulSet/${namespace}/db`), { name: "db-0" }), { volumes });

    await expectToSurvive(tree("2Gi"), writes);
    expect((await bench.cluster.get(data)).spec.resources.requests.storage).toBe("2Gi");
    expect((await bench.cluster.get(shared)).spec.resources.requests.storage).toBe("1Gi");
    expect((await run(tree("2Gi"))).writes).toEqual([]);
  });
});

test("a recycled ConfigMap restarts the workloads that use it, even across a crash", async () => {
  const workloads = [workload("Deployment", "web"), workload("DaemonSet", "idle")];
  const tree = (mode) => ({ recycle: { objects: [configMap("settings", { mode }, RECYCLED), ...workloads] } });
  const stampOf = async (subject) =>
    (await get(subject)).spec.template.metadata.annotations?.["kubectl.kubernetes.io/restartedAt"];
  await run(tree("a"));
  const metadata = childOf(await get("Deployment/recycle/web"), { name: "web-1" });
  const replicaSet = await bench.cluster.create({ ...workload("ReplicaSet", "web-1"), metadata });
  const volumes = [{ name: "settings", configMap: { name: "settings" } }];
  for (const name of ["one", "two"]) await pod(childOf(replicaSet, { name }), { volumes });
  await pod({ name: "bare", namespace: "recycle" }, { volumes });
  await pod(childOf(await get("DaemonSet/recycle/idle"), { name: "idle" }));

  expect(await run(tree("b"), { dryRun: true })).toMatchObject({
    writes: [],
    actions: [{ restarts: ["Deployment/web"] }],
  });
  expect((await run(tree("b"), { recyclePods: false })).writes).toHaveLength(1);
  expect((await run(tree("c"))).writes.map(({ resource }) => resource.kind)).toEqual(["ConfigMap", "Deployment"]);
  const stamp = await stampOf("Deployment/recycle/web");
  expect([stamp, await stampOf("DaemonSet/recycle/idle")]).toEqual([expect.any(String), undefined]);

  // The stamp joins the hash, which takes one apply that restarts nothing.
  expect((await run(tree("c"))).actions).toMatchObject([{ name: "web", changes: [] }]);
  expect((await run(tree("c"))).writes).toEqual([]);
  await expectToSurvive(tree("d"), 1);
  expect(await stampOf("Deployment/recycle/web")).not.toBe(stamp);
});
