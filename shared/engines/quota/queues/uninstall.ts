import type { Fact, Facts, Update, Watch } from "#contract/engine.ts";
import type { OwnerReference } from "#kube/object.ts";
import { adapterFor } from "../jobs/adapters.ts";
import { MANAGER } from "../names.ts";
import { definitionWatches, dialectOf, isVersionInDoubt } from "../versions/dialect.ts";
import { hasFinalizer, withoutFinalizer } from "./finalizers.ts";

// Deleting a CRD deletes every object of its kind and waits for their finalizers, whatever still uses them.

type Guarded = Fact & { metadata: { ownerReferences?: OwnerReference[] } };

/** The CRDs to watch for now. One that is being deleted leaves no object of its kind that is not. */
export function definitionsToWatch(facts: Facts): Watch[] {
  const suspects = isVersionInDoubt(facts) ? guardedWatches(facts) : guardedWatches(facts).filter(isWhollyHeld);
  return suspects.flatMap(({ resource }) => definitionWatches.get(resource.plural) ?? []);

  function isWhollyHeld(watch: Watch<Guarded>): boolean {
    const all = facts.all(watch);
    return all.every(({ metadata }) => metadata.deletionTimestamp) && all.some(mayStay);
  }
}

/** Removes the finalizer from each object whose CRD is being deleted. */
export function releaseForDeletedDefinitions(facts: Facts): Update[] {
  return guardedWatches(facts).flatMap((watch) => {
    const definition = definitionWatches.get(watch.resource.plural);
    const isDeleted = ({ metadata }: Fact) => metadata.name === definition?.name && metadata.deletionTimestamp;
    return definition && facts.all(definition).some(isDeleted) ? release(facts, watch, "its CRD is being deleted") : [];
  });
}

/** Without one of its kinds the engine decides nothing, so it would never find a deleted object unused. */
export function releaseWhileUnserved(facts: Facts): Update[] {
  return guardedWatches(facts).flatMap((watch) =>
    release(facts, watch, "the cluster has lost a kind that quota needs"),
  );
}

function guardedWatches(facts: Facts): Watch<Guarded>[] {
  const { clusterQueues, flavors, checks, workloads } = dialectOf(facts).watches;
  return [clusterQueues, flavors, checks, workloads];
}

/** The Workload of one of Tender's own jobs goes by itself, once that job has stopped. */
function mayStay({ metadata }: Guarded): boolean {
  return hasFinalizer(metadata) && !metadata.ownerReferences?.some((owner) => owner.controller && adapterFor(owner));
}

function release(facts: Facts, watch: Watch, cause: string): Update[] {
  return facts
    .all(watch)
    .filter(({ metadata }) => metadata.deletionTimestamp && hasFinalizer(metadata))
    .map(({ metadata }) => ({
      verb: "merge",
      resource: watch.resource,
      target: metadata,
      manager: MANAGER,
      body: withoutFinalizer(metadata),
      reason: `Let it go, since ${cause}`,
    }));
}
