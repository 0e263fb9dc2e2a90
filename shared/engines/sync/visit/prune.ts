import { keepMark } from "#kube/keep.ts";
import { NAMESPACE_KEEPER } from "../integrations.ts";
import { annotationOf, Live } from "../objects.ts";
import type { Deletion } from "./deletions.ts";
import { block, type Finding } from "./report.ts";
import { againOnConflict, takeTurns } from "./turns.ts";
import type { Visit } from "./visit.ts";

/** Carries out the deletions that nothing stands against. Of each other one, its finding or a warning says why not. */
export async function prune(visit: Visit, deletions: Deletion[]): Promise<void> {
  const { report, siteMap, options, isObserving } = visit;
  // Taken once, so that a deletion which fails does not hold back the others.
  const hasErrors = report.errors.size > 0 || siteMap.isTroubled(visit);
  await takeTurns(visit, deletions, async (deletion) => {
    const { integration, kind, resource, live, keptBecause, heldBecause, isUndecided } = deletion;
    const { name } = live.metadata;
    if (keptBecause) report.warn(`${kind}/${name} is not deleted, since ${keptBecause}.`);
    // Leaving the tree is how a marked object is let go, but a file that says `delete` has yet to be obeyed.
    if (keptBecause && integration !== NAMESPACE_KEEPER.name) return;

    const holder = annotationOf(live, "caller");
    const finding = report.add({ integration, kind, name, resource, holder, state: "undesired", verdict: "delete" });
    if (keptBecause) block(finding, `It stays, since ${keptBecause}.`);
    else if (hasErrors) block(finding, "'delete' action is disabled due to previous errors.");
    else if (!options.enableDeletion) block(finding, "Deletion is turned off.");
    else if (heldBecause) block(Object.assign(finding, { isHeld: true }), heldBecause);
    else if (isUndecided) block(finding, "It waits until the cluster's other namespaces have been read.");
    else if (isObserving) finding.outcome = "planned";
    else await report.attempt(() => againOnConflict(() => remove(visit, deletion, finding)), finding);
  });
}

/** Reads the object again, and then the source of the decision. */
async function remove(visit: Visit, deletion: Deletion, finding: Finding): Promise<void> {
  const { client, report } = visit;
  const { resource, live: judged } = deletion;
  const live = await client.get(Live, resource, judged.metadata);
  if (live?.metadata.uid !== judged.metadata.uid || keepMark(live.metadata) || !deletion.isUnwanted(live)) {
    finding.verdict = "nothing";
  } else if (await visit.isCurrent()) {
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
