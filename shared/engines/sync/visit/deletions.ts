import type { Served } from "#contract/engine.ts";
import { Failure } from "#toolkit/answers.ts";
import { NAMESPACES } from "../names.ts";
import { Live } from "../objects.ts";
import {
  formatHeld,
  HELD_ANNOTATION,
  isTooMany,
  judgeCluster,
  managedWhenHeld,
  type Tally,
} from "../planning/holds.ts";
import type { Pair } from "./inventory.ts";
import type { Leftover } from "./leftovers.ts";
import { type Stakes, stakesReader } from "./stakes.ts";
import { takeTurns } from "./turns.ts";
import type { Visit } from "./visit.ts";

export interface Deletion extends Leftover, Stakes {
  /** Why it waits for `--allow-deletions`. */
  heldBecause?: string;
  /** It cannot be judged until the cluster's other namespaces are counted. */
  isUndecided?: boolean;
}

/** Finds out what each leftover would take with it, and counts the site. */
export async function weighDeletions(visit: Visit, leftovers: Leftover[], pairs: Pair[]): Promise<Deletion[]> {
  const { report, siteMap, firstTally } = visit;
  const stakesOf = stakesReader(visit);
  const deletions: Deletion[] = [];
  for (const one of leftovers) deletions.push({ ...one, ...(await stakesOf(one.resource, one.live)) });

  const doubtful = inDoubt(visit, deletions);
  const present = pairs.filter(({ live }) => live).length;
  const whenHeld = managedWhenHeld(doubtful.map(({ live }) => live));
  const managed = present + objectsIn(deletions);
  report.tally = {
    managed: Math.min(managed, firstTally?.managed ?? managed, whenHeld.namespace ?? managed),
    additions: Math.max(pairs.length - present, firstTally?.additions ?? 0),
    // An entry that failed leaves its object undeclared, and that must not hold up other namespaces.
    deletions: siteMap.isTroubled(visit) ? 0 : Math.max(0, objectsIn(doubtful) - report.errors.size),
    clusterWhenHeld: whenHeld.cluster,
  };
  return deletions;
}

/** Says on each deletion whether it is held. It comes before any apply, since it may have to record the counts. */
export async function holdAccidents(visit: Visit, deletions: Deletion[], others: () => (Tally | undefined)[]) {
  const { report, isObserving } = visit;
  const doubtful = inDoubt(visit, deletions);
  if (doubtful.length === 0 || !report.tally) return;
  const here = { managed: report.tally.managed, deletions: objectsIn(doubtful) };
  const cluster = judgeCluster([report.tally, ...others()]);
  report.clusterVerdict = cluster.verdict;

  let tooMany: string | undefined;
  if (isTooMany(here)) tooMany = describeShare(here, "here");
  else if (cluster.verdict === "hold") tooMany = describeShare(cluster, "on this cluster");
  for (const deletion of doubtful) {
    deletion.heldBecause = tooMany ?? deletion.danger;
    deletion.isUndecided = cluster.verdict === "wait";
  }

  if (!tooMany || isObserving || cluster.additions === 0) return;
  const counts = { namespace: here.managed, cluster: cluster.verdict === "wait" ? undefined : cluster.managed };
  const note = formatHeld({ ...counts, cluster: counts.cluster ?? report.tally.clusterWhenHeld });
  const unrecorded = doubtful.filter(({ live }) => live.metadata.annotations?.[HELD_ANNOTATION] !== note);
  await takeTurns(visit, unrecorded, ({ resource, live }) => recordHold(visit, resource, live, note));
}

/** Takes the record of a hold off objects that the tree declares again. */
export async function endHolds(visit: Visit, declared: Pick<Pair, "resource" | "live">[]): Promise<void> {
  const recorded = declared.flatMap(({ resource, live }) =>
    resource && live?.metadata.annotations?.[HELD_ANNOTATION] ? { resource, live } : [],
  );
  if (!visit.isObserving)
    await takeTurns(visit, recorded, ({ resource, live }) => recordHold(visit, resource, live, null));
}

/** Those that would go, and that nobody has asked for in so many words. */
function inDoubt(visit: Visit, deletions: Deletion[]): Deletion[] {
  if (!visit.options.enableDeletion) return [];
  return deletions.filter(({ keptBecause, hasExpired, live }) => !keptBecause && !hasExpired && !visit.isAllowed(live));
}

function objectsIn(deletions: Deletion[]): number {
  return deletions.reduce((sum, { objects }) => sum + objects, 0);
}

function describeShare({ deletions, managed }: Pick<Tally, "deletions" | "managed">, where: string): string {
  return `The tree would delete ${deletions} of the ${Math.max(managed, deletions)} objects that it manages ${where}.`;
}

async function recordHold({ client, report }: Visit, resource: Served, { metadata }: Live, note: string | null) {
  try {
    await client.write(Live, {
      verb: "merge",
      // OpenShift takes no annotations through a Project.
      resource: resource.apiVersion === "project.openshift.io/v1" ? NAMESPACES : resource,
      target: metadata,
      anyVersion: true,
      body: { metadata: { annotations: { [HELD_ANNOTATION]: note } } },
      reason: note ? "Record that its deletion is held" : "Its deletion is no longer held, since the tree declares it",
    });
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    report.warn(`cannot update the annotation ${HELD_ANNOTATION}: ${error.message}`);
  }
}
