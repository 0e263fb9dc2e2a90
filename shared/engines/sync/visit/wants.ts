import { Failure } from "#toolkit/answers.ts";
import { describeSource, type Entry } from "../bundle.ts";
import { bindingsAt, type Desired, resolveEntry } from "../desired.ts";
import {
  CLUSTER_ROLE_BINDINGS,
  ENTRY_INTEGRATIONS,
  type Integration,
  isEnabled,
  RESOURCES,
  ROLE_BINDINGS,
  TOKEN_REQUESTS,
  TOKENS,
} from "../integrations.ts";
import { copiedTokens, tokenRequests } from "./tokens.ts";
import type { Visit } from "./visit.ts";

/** What one integration wants of a site. */
export interface Want {
  integration: Integration;
  desired: Desired[];
  /** Names that it wants, but cannot fill in yet. They are left as they are. */
  pending?: string[];
  /** The tree asks nothing of it here, so it only clears away what it applied before. */
  isIdle: boolean;
}

export async function wantsOf(visit: Visit): Promise<Want[]> {
  const { cluster, namespace } = visit;
  if (!namespace) return [bindings(visit, CLUSTER_ROLE_BINDINGS)];

  const wants: Want[] = [];
  for (const integration of ENTRY_INTEGRATIONS.filter((one) => isEnabled(cluster, one))) {
    const entries = namespace.entries.filter((entry) => entry.integration === integration.name);
    if (integration === RESOURCES && namespace.managedKinds.length === 0) {
      if (entries.length > 0) visit.report.warn("its resources are passed over, since managedResourceTypes is empty.");
      continue;
    }
    const resolved = await Promise.all(entries.map((entry) => visit.report.attempt(() => resolve(visit, entry))));
    const desired = resolved.flatMap((one) => one ?? []);
    wants.push({ integration, desired, isIdle: integration !== RESOURCES && entries.length === 0 });
  }
  if (isEnabled(cluster, TOKENS)) {
    wants.push({
      integration: TOKENS,
      ...(await copiedTokens(visit, namespace.tokens)),
      isIdle: namespace.tokens.length === 0,
    });
    const requests = (await visit.report.attempt(() => tokenRequests(visit, namespace.name))) ?? [];
    if (requests.length > 0) wants.push({ integration: TOKEN_REQUESTS, desired: requests, isIdle: false });
  }
  if (namespace.managedRoles && isEnabled(cluster, ROLE_BINDINGS)) wants.push(bindings(visit, ROLE_BINDINGS));
  return wants;
}

async function resolve({ secret, report }: Visit, entry: Entry): Promise<Desired[]> {
  const resolved = await resolveEntry(entry, async (path, version) => {
    report.needsPolling = true;
    const answer = await secret(path, version);
    if (answer.ok) return answer.value;
    const problem = answer.status === 404 ? "secret not found:" : "cannot read secret";
    throw new Failure(`${problem} ${path}: ${answer.message} (${describeSource(entry.source)})`);
  });
  if (!resolved.ok) throw new Failure(`${resolved.message} (${describeSource(resolved.source)})`);
  return resolved.desired;
}

function bindings({ cluster, namespace, now, report }: Visit, integration: Integration): Want {
  const { desired, changesAt } = namespace
    ? bindingsAt("RoleBinding", namespace.roleBindings, now())
    : bindingsAt("ClusterRoleBinding", cluster.clusterRoleBindings, now());
  report.changesAt = changesAt;
  return { integration, desired, isIdle: false };
}
