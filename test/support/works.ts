import { randomBytes } from "node:crypto";
import { afterAll, beforeAll } from "vitest";
import { work as engine } from "#engines/work/index.ts";
import { APPLIED_WORKS, namespaceOf, WORKS } from "#engines/work/names.ts";
import { intercept, testRig } from "./rig.ts";
import { kube, testSandbox } from "./sandbox.ts";

export const reasons = ({ conditions }) => conditions.map(({ reason }) => reason);
export const AVAILABLE = ["AllManifestsApplied", "AllManifestsAvailable"];

/** One control plane for the file. It plays both the hub and each test's member, and collects no garbage. */
export function workSandbox() {
  const shared = {};
  beforeAll(async () => void Object.assign(shared, await testSandbox({ engine: "work", controllers: [] })));
  afterAll(() => shared.stop?.());
  return shared;
}

/**
 * A member with one Work. `id` is the name of both, and of a namespace for the Work's objects. `handle` sees each of
 * the member's writes, and `handleRead` each of its reads.
 */
export async function workRig(sandbox, { mode, handle, handleRead = (_request, send) => send() } = {}) {
  const cluster = kube(sandbox.api);
  const id = `m${randomBytes(5).toString("hex")}`;
  const scoped = (apiVersion, kind, name, fields = {}) => ({
    apiVersion,
    kind,
    ...fields,
    metadata: { name, ...fields.metadata },
  });
  const object = (apiVersion, kind, name, fields = {}) =>
    scoped(apiVersion, kind, name, { ...fields, metadata: { namespace: id, ...fields.metadata } });
  for (const name of [id, namespaceOf(id)]) await cluster.create(scoped("v1", "Namespace", name));

  const reads = [];
  const reading = (request) => (reads.push(request), handleRead(request, () => sandbox.api.send(request)));
  const member = intercept(
    { send: (request) => (request.method === "GET" ? reading(request) : sandbox.api.send(request)) },
    handle,
  );
  const hub = intercept(sandbox.api);
  const rig = await testRig(engine, { api: member, hubApi: hub, member: id, mode });
  const work = { ...WORKS, namespace: namespaceOf(id), name: id };

  async function submit(manifests, applyStrategy = {}) {
    const spec = { workload: { manifests }, applyStrategy };
    if (await cluster.get(work)) await cluster.patch(work, [{ op: "replace", path: "/spec", value: spec }]);
    else await cluster.create(scoped(WORKS.apiVersion, "Work", id, { metadata: { namespace: work.namespace }, spec }));
  }
  const status = async () => (await cluster.get(work)).status;
  return {
    ...rig,
    id,
    cluster,
    work,
    appliedWork: { ...APPLIED_WORKS, name: id },
    scoped,
    object,
    configMap: (name, data = {}, metadata = {}) => object("v1", "ConfigMap", name, { data, metadata }),
    reads,
    /** What was written to either cluster since the last call, dry runs apart. */
    takeWrites: () => [...member.writes.splice(0), ...hub.writes.splice(0)].filter(({ query }) => !query?.dryRun),
    submit,
    status,
    results: async () => (await status()).manifestConditions.map(({ conditions }) => conditions[0].reason),
    /** Sets the Work's spec, and answers with its status once the scope is quiet. */
    apply: (...spec) =>
      submit(...spec)
        .then(rig.converge)
        .then(status),
  };
}
