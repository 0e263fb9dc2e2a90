import type { Served } from "#contract/engine.ts";
import { keepMark } from "#kube/keep.ts";
import { Failure } from "#toolkit/answers.ts";
import { NAMESPACE_KEEPER } from "../integrations.ts";
import { NAMESPACES } from "../names.ts";
import { annotationOf, Live } from "../objects.ts";
import {
  formatHeld,
  HELD_ANNOTATION,
  isTooMany,
  judgeCluster,
  managedWhenHeld,
  type ChangeCount,
} from "../planning/holds.ts";
import { againOnConflict, processAll, type ReconcileContext } from "./context.ts";
import { type DeletionImpact, impactReader } from "./impact.ts";
import type { Pair } from "./inventory.ts";
import type { Leftover } from "./leftovers.ts";
import { block, type Finding } from "./report.ts";

export interface Deletion extends Leftover, DeletionImpact {
  /** Why it waits for `--allow-deletions`. */
  heldBecause?: string;
  /** It cannot be judged until the cluster's other namespaces are counted. */
  isUndecided?: boolean;
}

/** Finds out what each leftover would take with it, and counts the target. */
export async function assessDeletions(
  context: ReconcileContext,
  leftovers: Leftover[],
  pairs: Pair[],
): Promise<Deletion[]> {
  const { report, targetIndex, firstCount } = context;
  const impactOf = impactReader(context);
  const deletions: Deletion[] = [];
  for (const one of leftovers) deletions.push({ ...one, ...(await impactOf(one.resource, one.live)) });

  const unapproved = needingApproval(context, deletions);
  const present = pairs.filter(({ live }) => live).length;
  const whenHeld = managedWhenHeld(unapproved.map(({ live }) => live));
  const managed = present + objectsIn(deletions);
  report.changeCount = {
    managed: Math.min(managed, firstCount?.managed ?? managed, whenHeld.namespace ?? managed),
    additions: Math.max(pairs.length - present, firstCount?.additions ?? 0),
    // An entry that failed leaves its object undeclared, and that must not hold up other namespaces.
    deletions: targetIndex.hasLoadProblems(context) ? 0 : Math.max(0, objectsIn(unapproved) - report.errors.size),
    clusterWhenHeld: whenHeld.cluster,
  };
  return deletions;
}

/** Says on each deletion whether it is held. It comes before any apply, since it may have to record the counts. */
export async function holdRiskyDeletions(
  context: ReconcileContext,
  deletions: Deletion[],
  others: () => (ChangeCount | undefined)[],
) {
  const { report, isObserving } = context;
  const unapproved = needingApproval(context, deletions);
  if (unapproved.length === 0 || !report.changeCount) return;
  const here = { managed: report.changeCount.managed, deletions: objectsIn(unapproved) };
  const cluster = judgeCluster([report.changeCount, ...others()]);
  report.clusterVerdict = cluster.verdict;

  let tooMany: string | undefined;
  if (isTooMany(here)) tooMany = describeShare(here, "here");
  else if (cluster.verdict === "hold") tooMany = describeShare(cluster, "on this cluster");
  for (const deletion of unapproved) {
    deletion.heldBecause = tooMany ?? deletion.danger;
    deletion.isUndecided = cluster.verdict === "wait";
  }

  if (!tooMany || isObserving || cluster.additions === 0) return;
  const counts = { namespace: here.managed, cluster: cluster.verdict === "wait" ? undefined : cluster.managed };
  const note = formatHeld({ ...counts, cluster: counts.cluster ?? report.changeCount.clusterWhenHeld });
  const unrecorded = unapproved.filter(({ live }) => live.metadata.annotations?.[HELD_ANNOTATION] !== note);
  await processAll(context, unrecorded, ({ resource, live }) => recordHold(context, resource, live, note));
}

/** Takes the record of a hold off objects that the tree declares again. */
export async function endHolds(context: ReconcileContext, declared: Pick<Pair, "resource" | "live">[]): Promise<void> {
  const recorded = declared.flatMap(({ resource, live }) =>
    resource && live?.metadata.annotations?.[HELD_ANNOTATION] ? { resource, live } : [],
  );
  if (!context.isObserving)
    await processAll(context, recorded, ({ resource, live }) => recordHold(context, resource, live, null));
}

/** The deletions that would go ahead, and that neither `--allow-deletions` nor an expiry covers. */
function needingApproval(context: ReconcileContext, deletions: Deletion[]): Deletion[] {
  if (!context.options.enableDeletion) return [];
  return deletions.filter(
    ({ keptBecause, hasExpired, live }) => !keptBecause && !hasExpired && !context.isAllowed(live),
  );
}

function objectsIn(deletions: Deletion[]): number {
  return deletions.reduce((sum, { objects }) => sum + objects, 0);
}

function describeShare({ deletions, managed }: Pick<ChangeCount, "deletions" | "managed">, where: string): string {
  return `The tree would delete ${deletions} of the ${Math.max(managed, deletions)} objects that it manages ${where}.`;
}

async function recordHold(
  { client, report }: ReconcileContext,
  resource: Served,
  { metadata }: Live,
  note: string | null,
) {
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

/** Deletes what is not held, kept or blocked. For the rest, a finding or a warning gives the reason. */
export async function prune(context: ReconcileContext, deletions: Deletion[]): Promise<void> {
  const { report, targetIndex, options, isObserving } = context;
  // Taken once, so that a deletion which fails does not hold back the others.
  const hasErrors = report.errors.size > 0 || targetIndex.hasLoadProblems(context);
  await processAll(context, deletions, async (deletion) => {
    const { integration, kind, resource, live, keptBecause, heldBecause, isUndecided } = deletion;
    const { name } = live.metadata;
    if (keptBecause) report.warn(`${kind}/${name} is not deleted, since ${keptBecause}.`);
    // A marked object that has left the tree is no longer managed. But a namespace marked `delete` stays reported.
    if (keptBecause && integration !== NAMESPACE_KEEPER.name) return;

    const holder = annotationOf(live, "caller");
    const finding = report.add({ integration, kind, name, resource, holder, state: "undesired", verdict: "delete" });
    if (keptBecause) block(finding, `It stays, since ${keptBecause}.`);
    else if (hasErrors) block(finding, "'delete' action is disabled due to previous errors.");
    else if (!options.enableDeletion) block(finding, "Deletion is turned off.");
    else if (heldBecause) block(Object.assign(finding, { isHeld: true }), heldBecause);
    else if (isUndecided) block(finding, "It waits until the cluster's other namespaces have been read.");
    else if (isObserving) finding.outcome = "planned";
    else await report.attempt(() => againOnConflict(() => remove(context, deletion, finding)), finding);
  });
}

/** Deletes the object only if a fresh read agrees, and the tree is still the latest. */
async function remove(context: ReconcileContext, deletion: Deletion, finding: Finding): Promise<void> {
  const { client, report } = context;
  const { resource, live: judged } = deletion;
  const live = await client.get(Live, resource, judged.metadata);
  if (live?.metadata.uid !== judged.metadata.uid || keepMark(live.metadata) || !deletion.isUnwanted(live)) {
    finding.verdict = "nothing";
  } else if (await context.isCurrent()) {
    const reason =
      deletion.integration === NAMESPACE_KEEPER.name
        ? "The tree marks the namespace for deletion"
        : "Prune it, since the tree does not declare it";
    await client.delete({ resource, target: live.metadata, reason });
    finding.outcome = "done";
  } else {
    report.isUnfinished = true;
    block(finding, "A newer tree has been pushed.");
  }
}
