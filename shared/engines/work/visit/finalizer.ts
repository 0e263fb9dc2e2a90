import type { Note, TaskResult } from "#engine";
import { describeObject } from "#kube/object.ts";
import { parseTime } from "#kube/time.ts";
import type { Client } from "../client.ts";
import { APPLIED_WORKS, FINALIZER, WORKS } from "../names.ts";
import { AppliedWork, Live, Work } from "../objects.ts";
import { isSameOwner, ownersOf, ownersWith, referenceTo, setOwners } from "../owners.ts";
import { findListed } from "./left-overs.ts";

const UNBLOCK_AFTER_MS = 5 * 60_000;

export async function addFinalizer(client: Client, work: Work): Promise<Work> {
  const { finalizers = [] } = work.metadata;
  if (finalizers.includes(FINALIZER)) return work;
  return setFinalizers(client, work, [...finalizers, FINALIZER], "Hold the Work until its objects are removed");
}

/** Deletes the AppliedWork, which the member's garbage collector holds until it has removed the objects. */
export async function finalize(client: Client, work: Work): Promise<Omit<TaskResult, "memo">> {
  const { name, finalizers = [] } = work.metadata;
  if (!finalizers.includes(FINALIZER)) return {};

  const appliedWork = await client.get(AppliedWork, APPLIED_WORKS, { name });
  if (!appliedWork) {
    const others = finalizers.filter((finalizer) => finalizer !== FINALIZER);
    await setFinalizers(client, work, others, "Its AppliedWork is gone");
    return {};
  }

  const { metadata: target } = appliedWork;
  const now = client.now();
  const unblockAt = (target.deletionTimestamp ? parseTime(target.deletionTimestamp) : now) + UNBLOCK_AFTER_MS;
  if (!target.deletionTimestamp) {
    await client.delete({ resource: APPLIED_WORKS, target, propagation: "Foreground", reason: "Its Work is deleted" });
  }
  if (unblockAt > now) return { notes: [waitingNote(work)], wakeAt: unblockAt };
  const isDone = await unblockCoOwned(client, work, appliedWork);
  return { notes: [waitingNote(work)], wakeAt: isDone ? now + UNBLOCK_AFTER_MS : now };
}

/** Frees a Work that is held by an object whose co-owner the garbage collector cannot resolve. */
function unblockCoOwned(client: Client, work: Work, appliedWork: AppliedWork): Promise<boolean> {
  const unblocking = { ...referenceTo(appliedWork), blockOwnerDeletion: false };
  return client.inParallel(work.status.manifestConditions, async ({ identifier }) => {
    const found = await findListed(client, identifier);
    const owners = found ? ownersOf(found.live) : [];
    const isBlocking = owners.some((owner) => isSameOwner(owner, unblocking) && owner.blockOwnerDeletion);
    if (!found || owners.length < 2 || !isBlocking) return;
    const reason = `Stop it from holding up the deletion of Work ${work.metadata.name}`;
    await client.write(Live, setOwners(found.resource, found.live, ownersWith(found.live, unblocking), reason));
  });
}

function setFinalizers(client: Client, { metadata: target }: Work, finalizers: string[], reason: string) {
  return client.write(Work, { verb: "merge", resource: WORKS, target, body: { metadata: { finalizers } }, reason });
}

function waitingNote({ metadata }: Work): Note {
  const message =
    `It stays until the member's garbage collector has removed AppliedWork ${metadata.name} and its objects. ` +
    "If that takes long, look for an object with a finalizer of its own.";
  return { subject: describeObject(WORKS, metadata), reason: "Deleting", message };
}
