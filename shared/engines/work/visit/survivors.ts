import { keepMark } from "#kube/keep.ts";
import { describeObject } from "#kube/object.ts";
import { TaskClient } from "#toolkit/client.ts";
import { contains } from "#toolkit/kept-contents.ts";
import type { Known } from "../known.ts";
import { declaredIn, type Found, keyOf } from "../manifests/identify.ts";
import { APPLIED_WORKS, HASH_ANNOTATION, WORKS } from "../names.ts";
import { AppliedWork, Live, OtherWork, type Owner, WithMetadata, type Work } from "../objects.ts";
import { isOwnedBy, isSameOwner, ownersOf, referenceTo, setOwners } from "../owners.ts";

/** Why an object outlives its place in a Work. */
export interface Survival {
  reason: string;
  /** The AppliedWork that owns it from now on. */
  heir?: Owner;
}

/** Of the objects that leave a Work, those that must not be deleted. Undefined where time ran short. */
export async function findSurvivors(client: TaskClient, work: Work, leaving: readonly Found[], known: Known) {
  const declared = declaredIn(work);
  const survivors = await findMoved(client, work, leaving, known);
  const isDone = await client.inParallel(leaving, async (found) => {
    if (survivors.has(found)) return;
    const { resource, live, key } = found;
    // A mark that was added just before the Work's deletion has not been applied.
    const mark = keepMark(live.metadata) ?? keepMark(declared.get(key)?.metadata);
    if (mark) return void survivors.set(found, { reason: `it has ${mark}` });
    // KubeFleet takes objects over for a report.
    if (work.spec.applyStrategy.type === "ReportDiff" && !live.metadata.annotations?.[HASH_ANNOTATION]) {
      return void survivors.set(found, { reason: "the Work only reported on it" });
    }
    const kept = await client.findKeptContent(resource, live.metadata.name);
    if (kept) survivors.set(found, { reason: `it holds ${kept}` });
  });

  const contents = [...survivors.keys()];
  for (const found of leaving.filter((one) => !survivors.has(one))) {
    const { name } = found.live.metadata;
    const held = contents.find(({ resource, live }) =>
      contains(found.resource, name, resource, live.metadata.namespace),
    );
    if (held) survivors.set(found, { reason: `it holds ${describeObject(held.resource, held.live.metadata)}` });
  }
  return isDone ? survivors : undefined;
}

/** The objects that another Work declares. Only Works that might declare one are read whole. */
async function findMoved(client: TaskClient, work: Work, leaving: readonly Found[], known: Known) {
  const moved = new Map<Found, Survival>();
  if (leaving.length === 0) return moved;
  const where = { namespace: work.metadata.namespace, metadataOnly: true };
  for (const { metadata } of await client.list(WithMetadata, WORKS, where)) {
    if (metadata.name === work.metadata.name || metadata.deletionTimestamp) continue;
    if (!known.mayDeclare(metadata, leaving)) continue;
    const other = await client.get(OtherWork, WORKS, metadata);
    if (!other || other.metadata.deletionTimestamp) continue;
    const declared = declaredIn(other);
    const wanted = leaving.filter((found) => declared.has(found.key) && !moved.get(found)?.heir);
    if (wanted.length === 0) continue;
    const isReport = other.spec.applyStrategy.type === "ReportDiff";
    const appliedWork = isReport ? undefined : await client.get(AppliedWork, APPLIED_WORKS, { name: metadata.name });
    // A Work prunes only what its status lists. It takes any other object over when it first applies it.
    const listed = new Set(other.status.manifestConditions.map(({ identifier }) => keyOf(identifier)));
    for (const found of wanted) {
      const heir = appliedWork && !appliedWork.metadata.deletionTimestamp && listed.has(found.key);
      moved.set(found, {
        reason: `Work ${metadata.name} declares it`,
        heir: heir ? referenceTo(appliedWork) : undefined,
      });
    }
  }
  return moved;
}

/** Takes our reference off the object, so that the garbage collector leaves it. */
export async function release(client: TaskClient, { resource, live }: Found, ours: Owner, { reason, heir }: Survival) {
  if (!isOwnedBy(live, ours)) return;
  const others = ownersOf(live).filter((owner) => !isSameOwner(owner, ours));
  const owners = heir && !isOwnedBy(live, heir) ? [...others, heir] : others;
  await client.write(Live, setOwners(resource, live, owners, `It leaves Work ${ours.name} and stays: ${reason}`));
}
