import type { Resource } from "#kube/object.ts";
import { mergeWrite } from "#toolkit/writes.ts";
import { APPLIED_WORKS } from "./names.ts";
import { AppliedWork, Live, Owner } from "./objects.ts";

export function referenceTo({ metadata: { name, uid } }: AppliedWork): Owner {
  return { apiVersion: APPLIED_WORKS.apiVersion, kind: APPLIED_WORKS.kind, name, uid, blockOwnerDeletion: true };
}

export function isAppliedWork({ apiVersion, kind }: Owner): boolean {
  return apiVersion === APPLIED_WORKS.apiVersion && kind === APPLIED_WORKS.kind;
}

export function isSameOwner(owner: Owner, ours: Owner): boolean {
  return isAppliedWork(owner) && owner.name === ours.name && owner.uid === ours.uid;
}

export function ownersOf({ metadata }: Live): Owner[] {
  return metadata.ownerReferences ?? [];
}

export function isOwnedBy(live: Live, ours: Owner): boolean {
  return ownersOf(live).some((owner) => isSameOwner(owner, ours));
}

/** The object's owners, with our reference exactly as given. */
export function ownersWith(live: Live, ours: Owner): Owner[] {
  return ownersOf(live).map((owner) => (isSameOwner(owner, ours) ? ours : owner));
}

export function setOwners(resource: Resource, live: Live, ownerReferences: Owner[], reason: string) {
  return mergeWrite(resource, live.metadata, { metadata: { ownerReferences } }, reason);
}
