import type { ClusterApi } from "#clusters/api.ts";
import { Connection } from "#clusters/connection.ts";
import { parseKubeconfig } from "#clusters/kubeconfig.ts";
import { parseStoredKubeconfig } from "#clusters/stored-kubeconfig.ts";
import type { RecordStore } from "#clusters/stored-registry.ts";
import { getOrInsert } from "#util/cache.ts";
import { messageOf } from "#util/errors.ts";
import type { GivenCluster } from "./given-cluster.ts";

/** Reaches the clusters of `--cluster` through their files, and any other through its stored kubeconfig. */
export class Connections {
  readonly given = new Map<string, GivenCluster>();
  readonly #store: RecordStore;
  /** By the text of the kubeconfig. */
  readonly #stored = new Map<string, Connection>();

  constructor(store: RecordStore) {
    this.#store = store;
  }

  /** `reads` prefers the credentials that only read, as the `api` function on AWS has no others. */
  async connect(cluster: string, { reads = false } = {}): Promise<ClusterApi> {
    const given = this.given.get(cluster);
    if (given) return given;
    const text =
      (reads ? await this.#store.get("read-kubeconfigs", cluster) : undefined) ??
      (await this.#store.get("kubeconfigs", cluster));
    if (text === undefined) throw new Error(`Cluster ${cluster} has no kubeconfig.`);
    return getOrInsert(this.#stored, text, () => storedConnection(cluster, text));
  }

  close(): void {
    for (const connection of [...this.given.values(), ...this.#stored.values()]) connection.close();
  }
}

function storedConnection(cluster: string, text: string): Connection {
  try {
    const { inert, eks } = parseStoredKubeconfig(text);
    if (eks) throw new Error("it signs in through EKS IAM, and tender serve has no AWS credentials");
    return new Connection(parseKubeconfig(inert));
  } catch (cause) {
    const remedy = `Give it to tender serve as --cluster ${cluster}=KUBECONFIG, or store another with tender cluster add.`;
    throw new Error(`Cannot use the stored kubeconfig of ${cluster}: ${messageOf(cause)}. ${remedy}`, { cause });
  }
}
