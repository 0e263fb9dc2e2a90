import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { LOOPBACK, loopbackCertificate } from "#infra/local/loopback.ts";

/** Relative to the sandbox's folder. */
export const FILES = { certificate: "tls.crt", key: "tls.key", tokens: "tokens.csv", kubeconfig: "kubeconfig" };

export interface Credentials {
  certificate: string;
  token: string;
}

/** Makes a serving certificate and an administrator's token, and writes them where only this user can read them. */
export async function writeCredentials(dir: string, apiPort: number): Promise<Credentials> {
  const { cert: certificate, key } = await loopbackCertificate("tender-sandbox");
  const credentials = { certificate, token: randomBytes(24).toString("hex") };
  const write = (name: string, content: string) => writeFile(join(dir, name), content, { mode: 0o600 });
  await write(FILES.certificate, certificate);
  await write(FILES.key, key);
  await write(FILES.tokens, `${credentials.token},admin,admin,system:masters\n`);
  await write(FILES.kubeconfig, kubeconfigFor(credentials, apiPort));
  return credentials;
}

export function kubeconfigFor({ certificate, token }: Credentials, port: number): string {
  const cluster = { server: `https://${LOOPBACK}:${port}`, "certificate-authority-data": btoa(certificate) };
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "sandbox",
    clusters: [{ name: "sandbox", cluster }],
    users: [{ name: "admin", user: { token } }],
    contexts: [{ name: "sandbox", context: { cluster: "sandbox", user: "admin" } }],
  });
}
