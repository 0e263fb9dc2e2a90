import { isIPv6 } from "node:net";
import { join } from "node:path";
import { BridgeKey } from "#clusters/bridge-protocol.ts";
import type { Credentials } from "#clusters/sockets.ts";
import { readTextFile } from "#clusters/text-file.ts";
import { messageOf, SetupError } from "#util/errors.ts";
import type { BridgeSettings } from "./settings.ts";

/** The pod's own credentials. Their files are read for each request, since the kubelet replaces them. */
export function serviceAccount(settings: BridgeSettings): Credentials {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, TENDER_SERVICE_ACCOUNT: folder } = settings;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const read = (name: string) => readMount(join(folder, name), "Leave automountServiceAccountToken on.");
  return {
    getCurrentCluster: () => ({ server }),
    async applyToHTTPSOptions(options) {
      const [ca, token] = await Promise.all([read("ca.crt"), read("token")]);
      Object.assign(options, { ca, headers: { Authorization: `Bearer ${token}` } });
    },
  };
}

export async function readKey(path: string): Promise<string> {
  const remedy = "Mount the Secret that `tender cluster add` or `tender cluster rotate` printed.";
  const { data } = BridgeKey.safeParse(await readMount(path, remedy));
  if (!data) throw new SetupError(`${path} does not hold a bridge key. ${remedy}`);
  return data;
}

async function readMount(path: string, remedy: string): Promise<string> {
  try {
    return (await readTextFile(path)).trim();
  } catch (cause) {
    throw new SetupError(`Cannot read ${path}: ${messageOf(cause)}. ${remedy}`, { cause });
  }
}
