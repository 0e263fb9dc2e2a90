import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { Clusters } from "#cli/sync/clusters.ts";
import { syncOnce } from "#cli/sync/once.ts";
import { Options } from "#engines/sync/options.ts";
import { secretsIn } from "#runtime/tasks/cluster-io.ts";
import { kube, testSandbox, tokenFor } from "#test/support/sandbox.ts";
import { bundleOf } from "./namespaces.ts";

const API_VERSIONS = { apps: /Deployment|Set$/, batch: /Job/, "rbac.authorization.k8s.io": /Role/ };

export class Crash extends Error {}

/** A bare API server for one file of tests, and single runs against it. */
export function syncSandbox() {
  const bench = {
    sandbox: undefined,
    cluster: undefined,
    run,
    at,
    get,
    tokenFor: (...account) => tokenFor(bench.sandbox, ...account),
  };
  beforeAll(async () => {
    bench.sandbox = await testSandbox({ controllers: [], crds: [] });
    bench.cluster = kube(bench.sandbox.api);
  });
  afterAll(() => bench.sandbox?.stop());

  /** `Kind/namespace/name` or `Kind/name`. */
  function at(subject) {
    const [kind, ...rest] = subject.split("/");
    const group = Object.keys(API_VERSIONS).find((name) => API_VERSIONS[name].test(kind));
    return { apiVersion: group ? `${group}/v1` : "v1", kind, name: rest.pop(), namespace: rest.pop() };
  }

  function get(subject) {
    return bench.cluster.get(at(subject));
  }

  /** `onWrite(write, send)` stands between the run and the cluster. The other fields are the run's options. */
  async function run(namespaces, settings = {}) {
    const { dryRun = false, secrets = {}, timeoutMs = 0, given = ["hub"], onWrite = (_, send) => send() } = settings;
    const { kubeconfig, dir } = bench.sandbox;
    const secret = secretsIn({ read: async (path) => secrets[path] });
    const real = await Clusters.open(
      given.map((name) => ({ name, kubeconfig })),
      secret,
    );
    const writes = [];
    const connect = real.connect.bind(real);
    real.connect = async (...target) => {
      const io = await connect(...target);
      return { ...io, write: (write) => (writes.push(write), onWrite(write, () => io.write(write))) };
    };
    const once = {
      tree: bundleOf(namespaces, settings),
      options: Options.parse(settings),
      state: join(dir, "state"),
    };
    const result = await syncOnce({ ...once, dryRun, clusters: real, secret, timeoutMs }).finally(() => real.close());
    const told = result.actions.map(({ verdict, kind, name, outcome }) => `${verdict} ${kind}/${name} ${outcome}`);
    return { ...result, writes, told };
  }

  return bench;
}
