import * as z from "zod";
import { Connection } from "#clusters/connection.ts";
import { loadKubeconfig, parseKubeconfig } from "#clusters/kubeconfig.ts";
import type { Shelf } from "#clusters/shelved-registry.ts";
import { parseStoredKubeconfig } from "#clusters/stored-kubeconfig.ts";
import { messageOf, SetupError } from "#kube/errors.ts";
import { Lookout } from "#runtime/errands/lookout.ts";

const PROBE_TIMEOUT_MS = 3000;

/** Failures of TLS, which no amount of waiting mends. */
const BadCertificate = z.object({
  code: z.string().regex(/CERT|SIGNATURE|^ERR_(SSL|TLS|OSSL)/),
  message: z.string(),
});

/** Refuses credentials that the server rejects. A server that is merely away is left to the retries. */
async function connectTo(kubeconfig: string): Promise<Connection> {
  const api = new Connection(await loadKubeconfig(kubeconfig));
  const { status, body } = await api.send({
    method: "GET",
    path: "/api",
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  });
  const problem =
    status === 401 ? "the API server rejects its credentials" : BadCertificate.safeParse(body).data?.message;
  if (!problem) return api;
  api.close();
  throw new SetupError(`Cannot use the kubeconfig ${kubeconfig}: ${problem}. Fetch a current one for that cluster.`);
}

/** Undefined where the server is away, or the credentials may not read it. */
export function uidOf(api: Connection): Promise<string | undefined> {
  return new Lookout(api, AbortSignal.timeout(PROBE_TIMEOUT_MS)).clusterUid().catch(() => undefined);
}

/** Reaches the clusters of `--cluster` through their files, and any other through its stored kubeconfig. */
export class Connections {
  readonly #shelf: Shelf;
  readonly #given = new Map<string, Connection>();
  /** By the text of the kubeconfig. */
  readonly #stored = new Map<string, Connection>();

  constructor(shelf: Shelf) {
    this.#shelf = shelf;
  }

  async open(cluster: string, kubeconfig: string): Promise<Connection> {
    const connection = await connectTo(kubeconfig);
    this.#given.set(cluster, connection);
    return connection;
  }

  /** `reads` prefers the credentials that only read, as the `api` function on AWS has no others. */
  async connect(cluster: string, { reads = false } = {}): Promise<Connection> {
    const given = this.#given.get(cluster);
    if (given) return given;
    const text =
      (reads ? await this.#shelf.get("read-kubeconfigs", cluster) : undefined) ??
      (await this.#shelf.get("kubeconfigs", cluster));
    if (text === undefined) throw new Error(`Cluster ${cluster} has no kubeconfig.`);
    const connection = this.#stored.get(text) ?? storedConnection(cluster, text);
    this.#stored.set(text, connection);
    return connection;
  }

  close(): void {
    for (const connection of [...this.#given.values(), ...this.#stored.values()]) connection.close();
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
