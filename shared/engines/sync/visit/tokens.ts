import { Failure } from "#toolkit/answers.ts";
import { TaskClient } from "#toolkit/client.ts";
import { compareText, digest } from "#util/json.ts";
import type { TokenRequest } from "../bundle.ts";
import { openClient } from "../client.ts";
import { type Desired, desiredOf } from "../desired.ts";
import { SECRETS } from "../names.ts";
import { Live } from "../objects.ts";
import { fieldsAt } from "../planning/compare.ts";
import type { Visit } from "./visit.ts";

const TOKEN_TYPE = "kubernetes.io/service-account-token";
const ACCOUNT_ANNOTATION = "kubernetes.io/service-account.name";

/** A copy of each token that has been issued, and the names of the copies whose token has not. */
export async function copiedTokens(visit: Visit, requests: readonly TokenRequest[]) {
  const desired: Desired[] = [];
  const pending: string[] = [];
  for (const request of requests) {
    const { name } = request;
    visit.report.needsPolling = true;
    const token = await visit.report.attempt(() => readToken(visit, request));
    const secret = { apiVersion: "v1", kind: "Secret", type: "Opaque", metadata: { name } };
    if (token === undefined) pending.push(name);
    else desired.push(desiredOf({ ...secret, data: { token } }, true));
  }
  return { desired, pending };
}

async function readToken(visit: Visit, { from, serviceAccount, name }: TokenRequest): Promise<string | undefined> {
  const whose = `${serviceAccount} in ${from.cluster}/${from.namespace}`;
  try {
    const source = visit.siteMap.site(from);
    if (!source) throw new Failure("that namespace could not be loaded");
    const client = openClient(await visit.reach(source.cluster, source.namespace?.clusterAdmin ?? false), visit);
    const secret = await tokenSecret(client, await secretsIn(client, from.namespace), serviceAccount);
    const token = secret && fieldsAt(secret, "data").token;
    if (typeof token === "string" && token !== "") return token;
  } catch (cause) {
    throw cause instanceof Failure
      ? new Failure(`cannot read the token of ${whose}: ${cause.message}`, { cause })
      : cause;
  }
  visit.report.warn(`Secret ${name} waits for a token to be issued to ${whose}. A later run copies it.`);
  visit.report.waits.add("token");
  return undefined;
}

/** A token is asked for by the namespace that has the account, so that no scope writes to another's cluster. */
export async function tokenRequests(visit: Visit, namespace: string): Promise<Desired[]> {
  const accounts = visit.siteMap.accountsAt(visit);
  if (accounts.length === 0) return [];
  visit.report.needsPolling = true;
  const secrets = await secretsIn(visit.client, namespace);
  const tokens = await Promise.all(accounts.map((account) => tokenSecret(visit.client, secrets, account)));
  return accounts
    .filter((_, index) => !tokens[index])
    .map((account) => {
      // The digits are not random, so that two runs at once ask for one token.
      const digits = String(Number.parseInt(digest([namespace, account]).slice(0, 8), 16) % 100_000).padStart(5, "0");
      const metadata = { name: `${account}-token-${digits}`, annotations: { [ACCOUNT_ANNOTATION]: account } };
      return desiredOf({ apiVersion: "v1", kind: "Secret", type: TOKEN_TYPE, metadata }, false);
    });
}

/** By their metadata, so that the data of no other Secret is read. */
function secretsIn(client: TaskClient, namespace: string): Promise<Live[]> {
  return client.list(Live, SECRETS, { namespace, metadataOnly: true });
}

function annotatedFor(secrets: Live[], account: string): Live[] {
  return secrets
    .filter(({ metadata }) => metadata.annotations?.[ACCOUNT_ANNOTATION] === account)
    .sort((a, b) => compareText(a.metadata.name, b.metadata.name));
}

/** The first by name of the account's tokens. */
async function tokenSecret(client: TaskClient, secrets: Live[], account: string): Promise<Live | undefined> {
  for (const { metadata } of annotatedFor(secrets, account)) {
    const secret = await client.get(Live, SECRETS, metadata);
    if (secret?.type === TOKEN_TYPE) return secret;
  }
  return undefined;
}
