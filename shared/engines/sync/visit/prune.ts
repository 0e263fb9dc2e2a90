import type { Served } from "#engine";
import { CLUSTER_ROLE_BINDINGS, ENTRY_INTEGRATIONS, TOKEN_REQUESTS } from "../integrations.ts";
import { annotationOf, isOwnedBy, type Live } from "../objects.ts";
import { whenUndesired } from "../planning/decisions.ts";
import { qualified } from "../planning/kinds.ts";
import type { Bucket } from "./inventory.ts";
import { block, type Finding } from "./report.ts";
import { againOnConflict, takeTurns } from "./turns.ts";
import type { Visit } from "./visit.ts";

interface Leftover {
  bucket: Bucket;
  resource: Served;
  live: Live;
}

/** Deletes what the buckets hold and nothing desires. An object that several buckets see is judged once. */
export async function prune(visit: Visit, buckets: Bucket[]): Promise<void> {
  const settled = new Set(buckets.flatMap(spokenFor));
  const leftovers: Leftover[] = [];
  for (const bucket of buckets) {
    const { resource } = bucket;
    if (!resource) continue;
    for (const [name, live] of bucket.live) {
      const key = `${qualified(resource)}/${name}`;
      if (settled.has(key) || !isPrunable(visit, buckets, { bucket, resource, live })) continue;
      settled.add(key);
      leftovers.push({ bucket, resource, live });
    }
  }
  // Taken once, so that a deletion which fails does not hold back the others.
  const hasErrors = visit.report.errors.size > 0;
  await takeTurns(visit, leftovers, async (leftover) => {
    const { bucket, resource, live } = leftover;
    const identity = {
      integration: bucket.want.integration.name,
      kind: bucket.kind,
      name: live.metadata.name,
      resource,
    };
    const holder = annotationOf(live, "caller");
    const finding = visit.report.add({ ...identity, holder, state: "undesired", verdict: "delete" });
    await visit.report.attempt(
      () => againOnConflict(() => remove(visit, buckets, leftover, finding, hasErrors)),
      finding,
    );
  });
}

function spokenFor({ resource, desired, want, disputed }: Bucket): string[] {
  const held = resource ? [...(want.pending ?? []), ...disputed].map((name) => `${qualified(resource)}/${name}`) : [];
  return [...desired.map((one) => `${qualified(one)}/${one.name}`), ...held];
}

function isPrunable(
  { options, sparesOtherCallers }: Visit,
  buckets: Bucket[],
  { bucket, resource, live }: Leftover,
): boolean {
  const { integration, isIdle } = bucket.want;
  const { deletionTimestamp, labels, ownerReferences = [] } = live.metadata;
  const [owner, holder] = [annotationOf(live, "integration"), annotationOf(live, "caller")];
  const isArgos = labels?.["app.kubernetes.io/part-of"] === "argocd" && ENTRY_INTEGRATIONS.includes(integration);
  const isAnothers =
    owner !== integration.name &&
    buckets.some((other) => other.want.integration.name === owner && other.resource?.kind === resource.kind);
  if (deletionTimestamp || isArgos || isAnothers || owner === TOKEN_REQUESTS.name) return false;
  if (sparesOtherCallers && holder !== undefined && holder !== options.caller) return false;
  // With an empty list of names, the whole kind has been read.
  if (bucket.names && !bucket.names.includes(live.metadata.name)) return false;

  // Taking over must not sweep a kind that the tree never mentions, nor the bindings that the cluster itself runs on.
  const takeOver =
    options.takeOver && !isIdle && integration !== TOKEN_REQUESTS && integration !== CLUSTER_ROLE_BINDINGS;
  const standing = { isOwned: isOwnedBy(integration, live), holder, hasOwners: ownerReferences.length > 0 };
  return whenUndesired(standing, { ...options, takeOver }) === "delete";
}

/** Reads the object again, and then the source of the decision. */
async function remove(visit: Visit, buckets: Bucket[], leftover: Leftover, finding: Finding, hasErrors: boolean) {
  const { client, dryRun } = visit;
  const { resource } = leftover;
  const live = dryRun ? leftover.live : await client.get(resource, leftover.live.metadata);
  if (!live || !isPrunable(visit, buckets, { ...leftover, live })) {
    finding.verdict = "nothing";
  } else if (await mayDelete(visit, finding, hasErrors)) {
    await client.delete({ resource, target: live.metadata, reason: "Prune it, since the tree does not declare it" });
    finding.outcome = "done";
  }
}

/** Where the answer is no, the finding says why. */
export async function mayDelete(visit: Visit, finding: Finding, hasErrors = false): Promise<boolean> {
  const { report, siteMap, options, dryRun } = visit;
  if (hasErrors || siteMap.isTroubled(visit)) block(finding, "'delete' action is disabled due to previous errors.");
  else if (!options.enableDeletion) block(finding, "Deletion is turned off.");
  else if (dryRun) finding.outcome = "planned";
  else if (await visit.isCurrent()) return true;
  else {
    report.isUnfinished = true;
    block(finding, "A newer tree has been pushed.");
  }
  return false;
}
