import { findCondition } from "#kube/conditions.ts";
import type { Resource } from "#kube/object.ts";
import type { Client } from "../client.ts";
import { isMisplaced, isValid, keyOf, type Listed } from "../manifests/identify.ts";
import { WORKS } from "../names.ts";
import { type Identifier, Live, type Owner, Work } from "../objects.ts";
import { isOwnedBy, isSameOwner, ownersOf, setOwners } from "../owners.ts";
import { preparingEntry, previousEntries } from "../status/entries.ts";
import { writeWorkStatus } from "../status/report.ts";

interface Found {
  resource: Resource;
  live: Live;
}

/** Whether the Work has a generation to apply for the first time, so that its status may list other objects. */
export function isRevised({ metadata, spec, status }: Work): boolean {
  const isCurrent = findCondition(status.conditions, "Applied")?.observedGeneration === metadata.generation;
  return spec.applyStrategy.type !== "ReportDiff" && !isCurrent;
}

/** Lets go of each object that the status lists and no manifest names. Answers false where time ran short. */
export async function removeLeftOvers(client: Client, work: Work, manifests: Listed[], ours: Owner): Promise<boolean> {
  const current = new Set(manifests.map(({ key }) => key));
  const listed = new Map(work.status.manifestConditions.map(({ identifier }) => [keyOf(identifier), identifier]));
  const leftOvers = [...listed].filter(([key]) => !current.has(key));

  const owned: Found[] = [];
  const hasReadAll = await client.inParallel(leftOvers, async ([, identifier]) => {
    const found = await findListed(client, identifier);
    if (found && !found.live.metadata.deletionTimestamp && isOwnedBy(found.live, ours)) owned.push(found);
  });
  if (!hasReadAll || owned.length === 0) return hasReadAll;

  // The Work may have taken a manifest back while the objects were read.
  const { uid, generation } = (await client.get(Work, WORKS, work.metadata))?.metadata ?? {};
  if (uid !== work.metadata.uid || generation !== work.metadata.generation) return false;
  return client.inParallel(owned, (found) => client.orWish(letGo(client, found, ours)));
}

async function letGo(client: Client, { resource, live }: Found, ours: Owner): Promise<void> {
  const others = ownersOf(live).filter((owner) => !isSameOwner(owner, ours));
  const reason = `It is no longer in Work ${ours.name}`;
  if (others.length > 0) await client.write(Live, setOwners(resource, live, others, reason));
  else await client.delete({ resource, target: live.metadata, reason });
}

/** The object behind a status entry, at any version of its kind, since the member may not serve the entry's own. */
export async function findListed(client: Client, identifier: Identifier): Promise<Found | undefined> {
  const { group = "", version, kind, namespace, name } = identifier;
  if (!kind || !name) return undefined;
  const resource = (await client.discover({ group, version, kind })) ?? (await client.discover({ group, kind }));
  if (!resource || isMisplaced(resource, { namespace, name })) return undefined;
  const live = await client.get(Live, resource, { namespace, name });
  return live && { resource, live };
}

/** The status is the only record of what may exist on the member, so it lists an object before that is created. */
export function writeAhead(client: Client, work: Work, manifests: Listed[]): Promise<Work> {
  const previous = previousEntries(work);
  const manifestConditions = manifests.flatMap(
    (manifest) => previous(manifest) ?? (isValid(manifest) ? preparingEntry(manifest, work, client.now()) : []),
  );
  return writeWorkStatus(
    client,
    work,
    { ...work.status, manifestConditions },
    "List the manifests before applying them",
  );
}
