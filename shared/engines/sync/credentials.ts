import type { Io } from "#contract/engine.ts";
import { Failure } from "#toolkit/answers.ts";
import type { Cluster } from "./bundle.ts";

/** The server and the token that a cluster's own document names. */
export async function credentialsOf(cluster: Cluster, privileged: boolean, secret: Io["secret"]) {
  const { serverUrl } = cluster;
  const reference = privileged ? cluster.clusterAdminAutomationToken : cluster.automationToken;
  const remedy = (field: string) => `Add ${field} to ${cluster.source.file}, or give its kubeconfig with --cluster.`;
  if (!reference && privileged)
    throw new Failure(`has no admin automation token. ${remedy("clusterAdminAutomationToken")}`);
  if (!reference) throw new Failure(`has no automation token. ${remedy("automationToken")}`);
  if (!serverUrl) throw new Failure(`has no serverUrl. ${remedy("it")}`);

  const { path, field, version } = reference;
  const answer = await secret(path, version);
  if (!answer.ok) throw new Failure(`secret not found: ${path} (${answer.message}).`);
  const token = Object.hasOwn(answer.value, field) ? answer.value[field]?.trim() : undefined;
  if (!token) throw new Failure(`secret not found: ${path} has no key ${field}.`);
  if (answer.value.server !== serverUrl) {
    throw new Failure(`server URL mismatch: the key "server" of secret ${path} must be ${serverUrl}.`);
  }
  return { serverUrl, token };
}
