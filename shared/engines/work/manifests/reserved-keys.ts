import { findCondition } from "#kube/conditions.ts";
import { mapAt, parsePointer } from "#kube/field-paths.ts";
import { digest, type Fields } from "#util/json.ts";
import { HASH_ANNOTATION } from "../names.ts";
import type { Difference, Live } from "../objects.ts";
import { OMITTED } from "../status/trim.ts";
import { clean, isReserved, lastApplied } from "./desired.ts";
import { isHeldByOthers } from "./managed-fields.ts";
import type { Turn } from "./turn.ts";

/**
 * Whether the manifest's reserved labels or annotations have changed since it was applied. The hash leaves them out, so
 * a new `app.kubernetes.io/version` would otherwise be taken for an edit on the member, and never be applied.
 */
export function hasNewReservedKeys(turn: Turn, live: Live, drifts: readonly Difference[]): boolean {
  const last = lastApplied(live);
  const isRecorded = turn.strategy.type === "ClientSideApply" && last.metadata !== undefined;
  if (isRecorded) return digest(reservedIn(last)) !== digest(reservedIn(clean(turn.content)));

  // Server-side apply keeps no copy of the manifest. But an edit changes a key's manager, and is reported at once.
  const hasFailed = findCondition(turn.entry?.conditions, "Applied")?.reason === "ManifestApplyFailed";
  if (!turn.isRevised && !hasFailed) return false;
  return drifts.some(({ path, valueInHub }) => {
    const steps = parsePointer(path) ?? [];
    if (steps[0] !== "metadata" || !isReserved(steps[2] ?? "")) return false;
    const reported = turn.entry?.driftDetails?.observedDrifts.find((drift) => drift.path.startsWith(path));
    if (reported) return reported.valueInHub !== valueInHub && reported.valueInHub !== OMITTED;
    return !isHeldByOthers(live, steps);
  });
}

function reservedIn(manifest: Fields): Fields[] {
  return ["labels", "annotations"].map((field) => {
    const entries = Object.entries(mapAt(manifest, "metadata", field));
    return Object.fromEntries(entries.filter(([key]) => isReserved(key) && key !== HASH_ANNOTATION));
  });
}
