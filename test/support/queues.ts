import { randomUUID } from "node:crypto";
import { isTrue } from "#kube/conditions.ts";
import * as build from "#test/engines/quota/builders.ts";
import { kube } from "./sandbox.ts";

/** A new namespace on a real API server, whose queue has room for `cpu` Workloads. */
export async function realQueue(api, cpu) {
  const cluster = kube(api);
  const namespace = `q-${randomUUID().slice(0, 8)}`;
  const resourceGroups = [build.resourceGroup({ [namespace]: { cpu } })];
  await cluster.create(build.namespace(namespace));
  await cluster.create(build.flavor(namespace));
  await cluster.create(build.clusterQueue(namespace, { resourceGroups }));
  await cluster.create(build.localQueue("main", { namespace, clusterQueue: namespace }));

  const workload = (name, options = {}) => build.workload(name, { namespace, ...options });
  const all = () => cluster.list({ ...workload(""), namespace });
  const isRunning = ({ status }) => isTrue(status?.conditions, "Admitted") && !isTrue(status?.conditions, "Finished");
  return {
    namespace,
    all,
    submit: (name, options = {}) => cluster.create(workload(name, options)),
    finish: (name) =>
      cluster.setConditions(workload(name), [{ type: "Finished", status: "True", reason: "Succeeded" }]),
    running: async () => (await all()).filter(isRunning).map(({ metadata }) => metadata.name),
  };
}

/** Requests to write Kueue's kinds that the API server has counted, refused ones and dry runs included. */
export async function countWrites(api) {
  const { body } = await api.send({ method: "GET", path: "/metrics", accept: "text/plain" });
  const rows = body.message.match(/^apiserver_request_total.*group="kueue.*verb="(POST|PUT|PATCH|APPLY|DELETE)".*$/gm);
  return rows.reduce((sum, row) => sum + Number(row.split(" ").at(-1)), 0);
}
