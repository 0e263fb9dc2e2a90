import * as z from "zod";
import { Connection } from "#clusters/connection.ts";
import { loadKubeconfig } from "#clusters/kubeconfig.ts";
import { SetupError } from "#kube/errors.ts";

const PROBE_TIMEOUT_MS = 3000;

/** Failures of TLS, which no amount of waiting mends. */
const BadCertificate = z.object({
  code: z.string().regex(/CERT|SIGNATURE|^ERR_(SSL|TLS|OSSL)/),
  message: z.string(),
});

/** Refuses credentials that the server rejects. A server that is merely away is left to the retries. */
export async function connectTo(kubeconfig: string): Promise<Connection> {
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
