import pLimit from "p-limit";
import { allPages } from "#api/client.ts";
import { type Cluster, listClusters } from "#api/routes/clusters.ts";
import { messageOf } from "#util/errors.ts";
import { call } from "./client.ts";
import { EXIT } from "./exit.ts";
import { remark, remarkOnLeftOut } from "./output.ts";

/** Below the concurrency of the `api` function, so that a large fleet does not shut others out. */
const CLUSTERS_AT_ONCE = 4;

export function readFleet(query: { cluster?: string; engine?: string } = {}) {
  return allPages((after) => call(listClusters, { ...query, continue: after }));
}

/** The names of the clusters that have a matching scope. With none, the command would do nothing and seem to succeed. */
export async function clustersWithScopes(query: { cluster?: string; engine?: string }) {
  const { items, leftOut } = await readFleet(query);
  remarkOnLeftOut({ leftOut });
  const clusters = items.filter(({ scopes }) => scopes.length > 0).map(({ name }) => name);
  if (clusters.length > 0) return { clusters, leftOut };
  const what = query.engine ? `The ${query.engine} engine does not run` : "No engine runs";
  throw new Error(`${what} on ${query.cluster ?? "any cluster"}. See: tender cluster list`);
}

/** A request for each cluster keeps every request short. */
export function forEachCluster<T>(clusters: string[], request: (cluster: string) => Promise<T>): Promise<T[]> {
  return pLimit(CLUSTERS_AT_ONCE).map(clusters, (cluster) => request(cluster));
}

/** A cluster that fails is reported and sets the exit code, and the results of the others are still returned. */
export async function forEachClusterThatAnswers<T>(clusters: string[], request: (cluster: string) => Promise<T>) {
  if (clusters.length === 1) return forEachCluster(clusters, request);
  const answers = await forEachCluster(clusters, (cluster) =>
    request(cluster).catch((error: unknown) => {
      remark(`Cluster ${cluster}: ${messageOf(error)}`);
      process.exitCode = EXIT.couldNotRun;
      return undefined;
    }),
  );
  return answers.filter((answer) => answer !== undefined);
}

export async function readCluster(name: string): Promise<Cluster> {
  const [cluster] = (await readFleet({ cluster: name })).items;
  if (!cluster) throw new Error(`There is no cluster named ${name}.`);
  return cluster;
}
