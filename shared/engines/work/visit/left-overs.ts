import { findCondition } from "#kube/conditions.ts";
import { TaskClient } from "#toolkit/client.ts";
import { findListed, type Found, isValid, keyOf, type Listed } from "../manifests/identify.ts";
import { WORKS } from "../names.ts";
import { type Owner, Work } from "../objects.ts";
import { isOwnedBy, ownersOf, referenceTo } from "../owners.ts";
import { preparingEntry, previousEntries } from "../status/entries.ts";
import { writeWorkStatus } from "../status/report.ts";
import type { Ledger, Pair } from "./ledger.ts";
import { findSurvivors, release, type Survival } from "./survivors.ts";

/** Whether the Work has a generation to apply for the first time, so that its status may list other objects. */
export function isRevised({ metadata, spec, status }: Work): boolean {
  const isCurrent = findCondition(status.conditions, "Applied")?.observedGeneration === metadata.generation;
  return spec.applyStrategy.type !== "ReportDiff" && !isCurrent;
}

/**
 * Lets go of each object that no manifest names and that either status lists, or that the ledger has seen turn up. After
 * a restore the hub and the member can be of different times, so neither status is enough. Answers false where time ran
 * short.
 */
export async function removeLeftOvers(
  client: TaskClient,
  { work, appliedWork }: Pair,
  manifests: Listed[],
  ledger: Ledger,
) {
  if (work.spec.applyStrategy.type === "ReportDiff") return true;
  const ours = referenceTo(appliedWork);
  const current = new Set(manifests.map(({ key }) => key));
  const listed = [
    ...ledger.strays(manifests.filter(isValid)),
    ...appliedWork.status.appliedResources,
    ...work.status.manifestConditions.map(({ identifier }) => identifier),
  ];
  const found = await findListed(
    client,
    listed.filter((identifier) => !current.has(keyOf(identifier))),
  );
  if (!found) return false;
  const present = found.filter(({ live }) => !live.metadata.deletionTimestamp);
  const owned = present.filter(({ live }) => isOwnedBy(live, ours));
  if (owned.length === 0) return true;
  const survivors = await findSurvivors(client, work, present, ledger.known);
  if (!survivors) return false;

  // The Work may have taken a manifest back while the objects were read.
  const { uid, generation } = (await client.get(Work, WORKS, work.metadata))?.metadata ?? {};
  if (uid !== work.metadata.uid || generation !== work.metadata.generation) return false;
  return client.inParallel(owned, (one) => client.unlessWithheld(letGo(client, one, ours, survivors.get(one))));
}

function letGo(client: TaskClient, found: Found, ours: Owner, survival: Survival | undefined): Promise<void> {
  const { resource, live } = found;
  if (survival) return release(client, found, ours, survival);
  if (ownersOf(live).length > 1) return release(client, found, ours, { reason: "it has another owner" });
  return client.delete({ resource, target: live.metadata, reason: `It is no longer in Work ${ours.name}` });
}

/** The status is the first record of what may exist on the member, so it lists an object before that is created. */
export function writeAhead(client: TaskClient, work: Work, manifests: Listed[]): Promise<Work> {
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
