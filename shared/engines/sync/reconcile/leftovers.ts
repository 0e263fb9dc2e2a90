import type { Served } from "#contract/engine.ts";
import { CLUSTER_ROLE_BINDINGS, ENTRY_INTEGRATIONS, ROLE_BINDINGS, TOKEN_REQUESTS } from "../integrations.ts";
import { annotationOf, isOwnedBy, type Live } from "../objects.ts";
import { isEssential, isMadeByKubernetes, whenUndesired } from "../planning/decisions.ts";
import { qualified } from "../planning/kinds.ts";
import type { ReconcileContext } from "./context.ts";
import type { Bucket } from "./inventory.ts";
import type { Finding } from "./report.ts";

/** An object that the tree no longer declares, or a namespace that it marks for deletion. */
export interface Leftover extends Pick<Finding, "integration" | "kind"> {
  resource: Served;
  live: Live;
  /** Judges the object again, as it is just before its deletion. */
  isUnwanted(live: Live): boolean;
  /** The tree still has this role binding, and says that its time is up. */
  hasExpired?: boolean;
}

/** What the buckets hold and nothing desires. An object that several buckets see is judged once. */
export function leftoversIn(context: ReconcileContext, buckets: Bucket[]): Leftover[] {
  const settled = new Set(buckets.flatMap(desiredKeys));
  const leftovers: Leftover[] = [];
  for (const bucket of buckets) {
    const { resource, kind, desiredSet } = bucket;
    if (!resource) continue;
    const isUnwanted = (live: Live) => isPrunable(context, buckets, bucket, resource, live);
    const bindings = bindingNames(context, bucket);
    for (const [name, live] of bucket.live) {
      const key = `${qualified(resource)}/${name}`;
      if (settled.has(key) || !isUnwanted(live)) continue;
      settled.add(key);
      const integration = desiredSet.integration.name;
      leftovers.push({ integration, kind, resource, live, isUnwanted, hasExpired: bindings.has(name) });
    }
  }
  return leftovers;
}

function desiredKeys({ resource, desired, desiredSet, disputed }: Bucket): string[] {
  const held = resource
    ? [...(desiredSet.pending ?? []), ...disputed].map((name) => `${qualified(resource)}/${name}`)
    : [];
  return [...desired.map((one) => `${qualified(one)}/${one.name}`), ...held];
}

function bindingNames({ cluster, namespace }: ReconcileContext, { desiredSet: { integration } }: Bucket): Set<string> {
  if (integration !== ROLE_BINDINGS && integration !== CLUSTER_ROLE_BINDINGS) return new Set();
  return new Set((namespace?.roleBindings ?? cluster.clusterRoleBindings).map(({ name }) => name));
}

function isPrunable(
  { options }: ReconcileContext,
  buckets: Bucket[],
  bucket: Bucket,
  { kind }: Served,
  live: Live,
): boolean {
  const { integration, isIdle } = bucket.desiredSet;
  const { deletionTimestamp, labels, ownerReferences = [] } = live.metadata;
  const [owner, holder] = [annotationOf(live, "integration"), annotationOf(live, "caller")];
  const isArgos = labels?.["app.kubernetes.io/part-of"] === "argocd" && ENTRY_INTEGRATIONS.includes(integration);
  const isAnothers =
    owner !== integration.name &&
    buckets.some((other) => other.desiredSet.integration.name === owner && other.resource?.kind === kind);
  if (deletionTimestamp || isArgos || isAnothers || owner === TOKEN_REQUESTS.name) return false;
  // With an empty list of names, the whole kind has been read.
  if (bucket.names && !bucket.names.includes(live.metadata.name)) return false;

  // Taking over must not sweep a kind that the tree never mentions, nor the bindings that the cluster itself runs on.
  const maySweep = !isIdle && integration !== TOKEN_REQUESTS && integration !== CLUSTER_ROLE_BINDINGS;
  const takeOver = options.takeOver && maySweep && !isMadeByKubernetes(kind, live);
  const standing = { isOwned: isOwnedBy(integration, live), holder, hasOwners: ownerReferences.length > 0 };
  return whenUndesired(standing, { ...options, takeOver }) === "delete" && !isEssential(kind, live);
}
