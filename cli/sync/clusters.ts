import { setMaxListeners } from "node:events";
import type { NamedKubeconfig } from "#cli/flags.ts";
import { Connection } from "#clusters/connection.ts";
import { loadKubeconfig, parseKubeconfig } from "#clusters/kubeconfig.ts";
import { oneContext } from "#clusters/stored-kubeconfig.ts";
import type { ClusterIo, Io } from "#contract/engine.ts";
import type { Cluster } from "#engines/sync/bundle.ts";
import { credentialsOf } from "#engines/sync/client.ts";
import { systemClock } from "#runtime/clock.ts";
import { newClientset, readsOn } from "#runtime/tasks/cluster-io.ts";
import { Failure, valueOf } from "#toolkit/answers.ts";
import { getOrInsert } from "#util/cache.ts";
import { messageOf } from "#util/errors.ts";

/** The clusters of one run: by the kubeconfig that was given for each, or else as its own document says. */
export class Clusters {
  readonly #given: ReadonlyMap<string, Connection>;
  readonly #secret: Io["secret"];
  readonly #opened: Connection[] = [];
  readonly #clients = new Map<string, Promise<ClusterIo>>();
  readonly #closing = new AbortController();

  private constructor(given: ReadonlyMap<string, Connection>, secret: Io["secret"]) {
    this.#given = given;
    this.#secret = secret;
    setMaxListeners(0, this.#closing.signal);
  }

  static async open(kubeconfigs: readonly NamedKubeconfig[], secret: Io["secret"]) {
    const given = new Map<string, Connection>();
    for (const { name, kubeconfig } of kubeconfigs) given.set(name, new Connection(await loadKubeconfig(kubeconfig)));
    return new Clusters(given, secret);
  }

  /** A cluster that is away is tried once, and not once for each of its namespaces. */
  connect(cluster: Cluster, privileged: boolean): Promise<ClusterIo> {
    const key = JSON.stringify([cluster.name, privileged && !this.#given.has(cluster.name)]);
    return getOrInsert(this.#clients, key, () => this.#newClient(cluster, privileged));
  }

  /** So that the kinds of a new CRD are found. */
  rediscover(): void {
    this.#clients.clear();
  }

  addressOf({ name, serverUrl = "" }: Cluster): string {
    return this.#given.get(name)?.address ?? serverUrl;
  }

  close(): void {
    this.#closing.abort();
    for (const connection of [...this.#given.values(), ...this.#opened]) connection.close();
  }

  async #newClient(cluster: Cluster, privileged: boolean): Promise<ClusterIo> {
    const api = this.#given.get(cluster.name) ?? (await this.#byDocument(cluster, privileged));
    const clientset = newClientset(api, systemClock, this.#closing.signal);
    const io: ClusterIo = {
      ...readsOn(clientset),
      write: async (write) => (await clientset.executor.write(write, [])).answer,
    };
    valueOf(await io.discoverAll(), "is unreachable");
    return io;
  }

  async #byDocument(cluster: Cluster, privileged: boolean): Promise<Connection> {
    const { serverUrl: server, token } = await credentialsOf(cluster, privileged, this.#secret);
    const kubeconfig = oneContext({ server, "insecure-skip-tls-verify": cluster.insecureSkipTLSVerify }, { token });
    try {
      const connection = new Connection(parseKubeconfig(kubeconfig));
      this.#opened.push(connection);
      return connection;
    } catch (cause) {
      throw new Failure(`is unreachable: ${messageOf(cause)}. Correct its serverUrl.`, { cause });
    }
  }
}
