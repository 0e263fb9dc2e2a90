import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { threeWayPatch } from "#kube/three-way.ts";
import { requestFor } from "#runtime/writes/requests.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";

const CASES = 50;
const run = promisify(execFile);

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ crds: [], controllers: [] });
});
afterAll(() => sandbox?.stop());

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const oneOf = fc.constantFrom;
/** No key repeats: there kubectl loses elements, and Tender replaces the list. */
const keyed = (keys, elementOf, minLength = 1) =>
  fc.shuffledSubarray(keys, { minLength }).chain((chosen) => fc.tuple(...chosen.map(elementOf)));
const withKey = (key, more) => more.map((fields) => ({ ...key, ...fields }));

const labels = fc.dictionary(oneOf("a", "b", "c"), oneOf("1", "2"), { minKeys: 1 });
const metadata = some({ labels, finalizers: keyed(["x.io/a", "x.io/b", "x.io/c"], fc.constant) });

const container = (name) =>
  withKey(
    { name, image: "app" },
    some({
      image: oneOf("app:1", "app:2"),
      args: fc.array(oneOf("-a", "-b"), { minLength: 1, maxLength: 2 }),
      env: keyed(["A", "B", "C"], (variable) => withKey({ name: variable }, some({ value: oneOf("1", "2") }))),
      ports: keyed([80, 443], (containerPort) => withKey({ containerPort }, some({ protocol: oneOf("TCP", "UDP") }))),
      resources: fc.record({ limits: some({ cpu: oneOf("1", "1500m"), memory: oneOf("1Gi") }) }),
    }),
  );
const volume = (name) =>
  withKey({ name }, oneOf({ emptyDir: {} }, { configMap: { name } }, { secret: { secretName: name } }));
const pod = fc.record(
  { containers: keyed(["main", "proxy", "logs"], container), volumes: keyed(["u", "v"], volume), nodeSelector: labels },
  { requiredKeys: ["containers"] },
);
const strategy = oneOf(
  { type: "Recreate" },
  { type: "RollingUpdate" },
  { type: "RollingUpdate", rollingUpdate: { maxSurge: 2 } },
);
const deploymentSpec = fc.tuple(some({ replicas: oneOf(1, 3), strategy }), pod).map(([fields, spec]) => ({
  ...fields,
  selector: { matchLabels: { app: "a" } },
  template: { metadata: { labels: { app: "a" } }, spec },
}));

const servicePort = (port) =>
  withKey({ port, name: `p${port}` }, some({ targetPort: oneOf(8080, "web"), protocol: oneOf("TCP", "UDP") }));
const serviceSpec = fc.record(
  { ports: keyed([53, 80, 443], servicePort), selector: labels, sessionAffinity: oneOf("None", "ClientIP") },
  { requiredKeys: ["ports"] },
);

const add = (path, value) => ({ op: "add", path, value });
const KINDS = [
  {
    resource: { apiVersion: "apps/v1", kind: "Deployment", plural: "deployments" },
    spec: deploymentSpec,
    foreign: [
      add("/spec/replicas", 7),
      add("/spec/template/spec/containers/0/env", [{ name: "THEIRS" }, { name: "A", value: "9" }]),
      add("/spec/template/spec/containers/0", { name: "injected", image: "mesh:1" }),
    ],
  },
  {
    resource: { apiVersion: "v1", kind: "Service", plural: "services" },
    spec: serviceSpec,
    foreign: [add("/spec/ports/0/targetPort", 1), add("/spec/ports/-", { name: "theirs", port: 9 })],
  },
];
const FOREIGN_METADATA = [
  add("/metadata/labels", { a: "9", theirs: "1" }),
  add("/metadata/finalizers", ["x.io/b", "x.io/theirs"]),
];

function outcomeOf({ metadata: { labels, finalizers }, spec: { clusterIP: _ip, clusterIPs: _ips, ...spec } }) {
  // kubectl leaves finalizers in their old order where the manifest only sorts them. Their order means nothing.
  return { labels, finalizers: finalizers?.toSorted(), spec };
}

/** Where a manifest drops all of its labels or finalizers, kubectl removes the others' too, and Tender does not. */
function sparedOf({ metadata: last }, { metadata: want }, { metadata: live }) {
  const labels = Object.entries(live.labels ?? {}).filter(([key]) => !last.labels?.[key]);
  const finalizers = (live.finalizers ?? []).filter((one) => !last.finalizers?.includes(one));
  return {
    ...(!want.labels && labels.length > 0 && { labels: Object.fromEntries(labels) }),
    ...(!want.finalizers && finalizers.length > 0 && { finalizers: finalizers.toSorted() }),
  };
}

async function kubectlApply(items) {
  const file = join(sandbox.dir, "list.json");
  await writeFile(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  const flags = ["--kubeconfig", sandbox.kubeconfig, "--cache-dir", sandbox.dir];
  await run(sandbox.kubectl, [...flags, "apply", "-f", file]);
}

test.each(KINDS)(
  "generated edits of a $resource.kind end as with kubectl apply",
  async ({ resource, spec, foreign }) => {
    const cluster = kube(sandbox.api);
    const version = fc.record({ metadata, spec });
    const cases = fc.sample(fc.tuple(version, version, fc.subarray([...foreign, ...FOREIGN_METADATA])), {
      numRuns: CASES,
      seed: 5,
    });
    const named = (who, index, step) => {
      const { metadata, spec } = cases[index][step];
      return {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        spec,
        metadata: { ...metadata, namespace: "default", name: `${who}-${index}` },
      };
    };

    const spared = [];
    await kubectlApply(cases.map((_, index) => named("kubectl", index, 0)));
    for (const [index, [, , edits]] of cases.entries()) {
      const [last, want] = [named("tender", index, 0), named("tender", index, 1)];
      await cluster.patch(named("kubectl", index, 0), edits);
      const live = await cluster.patch(await cluster.create(last), edits);
      spared.push(sparedOf(last, want, live));
      const patch = threeWayPatch(resource, { last, want, live });
      const reply = patch && (await sandbox.api.send(requestFor({ ...patch, resource, target: live.metadata })));
      expect(reply?.body.message).toBeUndefined();
    }
    await kubectlApply(cases.map((_, index) => named("kubectl", index, 1)));

    for (const index of cases.keys()) {
      const [ours, theirs] = await Promise.all(["tender", "kubectl"].map((who) => cluster.get(named(who, index, 1))));
      expect({ index, ...outcomeOf(ours) }).toEqual({ index, ...outcomeOf(theirs), ...spared[index] });
    }
  },
);

test("the table of merge keys is what its script makes of the API server", async () => {
  const env = { ...process.env, KUBECTL: sandbox.kubectl };
  const { stdout } = await run(process.execPath, ["scripts/merge-keys.mjs", sandbox.kubeconfig], { env });
  const [made, kept] = [stdout, await readFile("shared/kube/merge-keys.json", "utf8")].map((text) => JSON.parse(text));
  expect([made.kinds, made.types]).toEqual([kept.kinds, kept.types]);
});
