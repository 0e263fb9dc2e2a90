import type { Update } from "#contract/engine.ts";
import type { Resource } from "#kube/object.ts";
import type { AddOn } from "../facts/add-on.ts";
import { ALLOW_UNINSTALL_ANNOTATION } from "../names.ts";

/** An uninstall from up to this many clusters is never held. */
const FEW_CLUSTERS = 10;

/** How many clusters would lose the add-on, of those that have it. */
export interface Uninstall {
  leaving: number;
  installed: number;
}

function looksLikeAccident({ leaving, installed }: Uninstall): boolean {
  return leaving > FEW_CLUSTERS && leaving > installed / 2;
}

export function isHeld(uninstall: Uninstall, { metadata }: AddOn): boolean {
  const isAllowed = uninstall.leaving <= Number(metadata.annotations[ALLOW_UNINSTALL_ANNOTATION]);
  return looksLikeAccident(uninstall) && !isAllowed;
}

export function describeHold({ leaving, installed }: Uninstall): string {
  return `No placement selects ${leaving} of its ${installed} clusters, which looks like an accident, so none is uninstalled.`;
}

export function howToAllow({ leaving }: Uninstall, { metadata }: AddOn): string {
  const annotation = `${ALLOW_UNINSTALL_ANNOTATION}=${leaving}`;
  return `To uninstall them, run: kubectl annotate --overwrite clustermanagementaddon ${metadata.name} ${annotation}`;
}

/** A confirmation that stayed would let the next accident through. */
export function removeUsedConfirmation(uninstall: Uninstall, { metadata }: AddOn, resource: Resource): Update[] {
  if (metadata.annotations[ALLOW_UNINSTALL_ANNOTATION] === undefined || looksLikeAccident(uninstall)) return [];
  const body = { metadata: { annotations: { [ALLOW_UNINSTALL_ANNOTATION]: null } } };
  return [{ verb: "merge", resource, target: metadata, body, reason: "No uninstall needs its confirmation any more" }];
}
