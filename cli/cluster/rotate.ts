import { rotateKey } from "#api/routes/clusters.ts";
import { call } from "#cli/client.ts";
import type { Format } from "#cli/flags.ts";
import { readCluster } from "#cli/fleet.ts";
import { printAs, remark } from "#cli/output.ts";
import { messageOf, SetupError } from "#util/errors.ts";
import { Admin } from "./admin.ts";
import { keyCommand, keySecret } from "./manifests.ts";

interface RotateFlags {
  kubeconfig?: string;
  revoke?: boolean;
  output: Format;
}

export async function rotate(name: string, { kubeconfig, revoke, output }: RotateFlags): Promise<void> {
  const admin = kubeconfig === undefined ? undefined : await Admin.open(kubeconfig);
  await admin?.requireCluster(await readCluster(name));
  const answer = await call(rotateKey, { name, revoke });
  if (admin) await storeKey(admin, name, answer.key.bridgeKey);
  printAs(output, answer, () => admin ?? remarkOnKey(answer.key));
  if (admin) remark("The bridge's Secret has the new key, which its pods pick up without a restart.");
  remark(revoke ? "The old key is revoked." : "The old key stays valid until the new one is used.");
}

/** A key that cannot be stored is lost, since it is shown nowhere else. */
export async function storeKey(admin: Admin, cluster: string, bridgeKey: string): Promise<void> {
  await admin.apply([keySecret(bridgeKey)]).catch((cause: unknown) => {
    const remedy = `The bridge lacks its new key. For another, run: tender cluster rotate ${cluster}`;
    throw new SetupError(`${messageOf(cause)} ${remedy}`, { cause });
  });
}

/** On standard error, so that the key does not follow the manifests into Git. */
export function remarkOnKey({ bridgeKey, relayToken }: { bridgeKey: string; relayToken: string }): void {
  remark("The bridge's key is shown only now. Once the manifests are applied, put it in its Secret:");
  remark(`  ${keyCommand(bridgeKey)}`);
  remark(`Senders of CloudEvents or EventBridge events use this relay token instead: ${relayToken}`);
}
