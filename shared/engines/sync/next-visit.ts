import type { View } from "#contract/engine.ts";
import { kindId, type Versions } from "#toolkit/following.ts";
import { nextRepairAt } from "#toolkit/timing.ts";
import { followedBy, type Visited } from "./progress.ts";
import type { ClusterVerdict } from "./planning/holds.ts";

/** How often objects are read where their kind cannot be watched. */
const BLIND_POLL_MS = 60_000;

interface NextVisit {
  reason: string;
  dueAt: number;
  /** Nothing is known to have changed. */
  isRoutine?: boolean;
  isContested?: boolean;
}

/** A site is due when its bundle, the mode or one of its objects has changed, or when its last visit asked for it. */
export function nextVisit(
  view: View,
  known: Versions,
  site: { key: string; digest: string; last: Visited | undefined; verdict: ClusterVerdict },
): NextVisit {
  const { key, digest, last, verdict } = site;
  if (last?.digest !== digest) return { reason: `Sync it with bundle ${digest.slice(0, 12)}`, dueAt: 0 };
  if (last.wasObserving !== view.isObserving) return { reason: "The mode changed", dueAt: 0 };
  if (last.clusterVerdict && last.clusterVerdict !== verdict) {
    return { reason: "The cluster's other namespaces have been counted", dueAt: 0 };
  }

  const kinds = followedBy(last);
  const pollAt = kinds.some(({ resource }) => known.isBlindTo(kindId(resource))) ? last.at + BLIND_POLL_MS : Infinity;
  const routine = {
    reason: "Look again",
    isRoutine: true,
    dueAt: Math.min(view.savedProgress.get(key)?.wakeAt ?? 0, pollAt),
  };
  const changed = kinds.filter(({ resource, versions }) =>
    [...versions].some(([tag, version]) => known.versionOf(kindId(resource), tag) !== version),
  );
  if (changed.length === 0) return routine;

  const plurals = [...new Set(changed.map(({ resource }) => resource.plural))].join(" and ");
  const dueAt = Math.min(routine.dueAt, nextRepairAt(last.pacedUntil));
  const hasApplied = last.groups.some(({ objects }) => objects.some((one) => one.standing === "InSync" && one.fields));
  return { reason: `Its ${plurals} may have changed`, dueAt, isContested: hasApplied && dueAt > view.now };
}
