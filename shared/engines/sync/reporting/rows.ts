import type { Part, Row, StatusView } from "#contract/reporting.ts";
import { formatTime } from "#util/time.ts";
import { counted } from "#util/words.ts";
import { versionsIn } from "#toolkit/following.ts";
import type { ObjectRef } from "#kube/object.ts";
import { taskSubject } from "#contract/engine.ts";
import {
  contentsKey,
  contentsOf,
  type Group,
  nameOf,
  type SyncStanding,
  siteKey,
  type Tracked,
  type Visited,
  visitedAt,
} from "../progress.ts";
import { nextVisit } from "../next-visit.ts";
import { clusterVerdict } from "../tallies.ts";
import { watches } from "../watches.ts";

const STANDINGS: Record<SyncStanding, Pick<Part, "health" | "message">> = {
  InSync: { health: "settled", message: "It is as the tree declares it." },
  Missing: { health: "waiting", message: "The tree declares it, and the cluster lacks it." },
  Outdated: { health: "waiting", message: "It was applied from another manifest, or by another owner." },
  Drifted: { health: "waiting", message: "It was edited in the cluster." },
  Leftover: { health: "waiting", message: "The tree no longer declares it." },
  Conflict: { health: "failing", message: "Another caller holds it." },
  Blocked: { health: "waiting", message: "It cannot be written yet." },
  Held: { health: "failing", message: "Its deletion looks like an accident." },
  Failed: { health: "failing", message: "Its last write failed." },
};

/** A site as every caller's bundle has it. */
interface Analysis {
  subject: ObjectRef;
  visits: Visited[];
  /** A visit is owed to a newer bundle, or to a change of its objects. */
  isDue: boolean;
}

export function surveySites(view: StatusView): Analysis[] {
  const known = versionsIn(view, watches(view));
  const sites = new Map<string, Analysis>();
  for (const [caller, digest] of view.bundles) {
    const verdict = clusterVerdict(view, caller, digest);
    for (const name of contentsOf(view, caller)?.sites ?? []) {
      const subject = name ? { kind: "Namespace", name } : { kind: "Cluster", name: view.cluster };
      const site: Analysis = sites.get(name) ?? { subject, visits: [], isDue: false };
      const key = siteKey(view.cluster, caller, name);
      const last = visitedAt(view, key);
      if (last) site.visits.push(last);
      site.isDue ||= !nextVisit(view, known, { key, digest, last, verdict }).isRoutine;
      sites.set(name, site);
    }
  }
  return [...sites.values()];
}

export function bundleRows(view: StatusView): Row[] {
  return [...view.bundles].map(([caller, digest]) => {
    const contents = contentsOf(view, caller);
    const row = { kind: "Bundle", name: caller || "default" };
    const short = digest.slice(0, 12);
    if (contents?.digest === digest) {
      const message = `${short} declares ${counted(contents.sites.filter(Boolean).length, "namespace")} here.`;
      return { ...row, state: "InForce", health: "settled", message };
    }
    const failure = view.notes.get(taskSubject({ key: contentsKey(caller) }))?.[0]?.message;
    return {
      ...row,
      state: "Opening",
      health: failure ? "failing" : "moving",
      message: failure ?? `${short} has just been pushed.`,
    };
  });
}

export function siteRow(view: StatusView, { subject, visits, isDue }: Analysis): Row {
  const parts = visits.flatMap((visited) =>
    visited.groups.flatMap((group) => group.objects.map((one) => partOf(visited, group, one))),
  );
  const unsettled = parts.filter(({ health }) => health !== "settled").length;
  const all = counted(parts.length + visits.reduce((sum, { unlisted }) => sum + unlisted, 0), "object");
  const [error] = visits.flatMap(({ errors }) => errors);
  const [warning] = visits.flatMap(({ warnings }) => warnings);
  const [hold] = visits.flatMap((visited) => visited.hold ?? []);
  const troubledSince = visits.find((visited) => visited.troubledSince)?.troubledSince;
  const contested = view.notes.get(`${subject.kind}/${subject.name}`)?.find(({ reason }) => reason === "Contested");
  const row = { ...subject, parts, since: troubledSince === undefined ? undefined : formatTime(troubledSince) };

  if (contested) return { ...row, state: "Contested", health: "failing", message: contested.message };
  if (isDue)
    return { ...row, state: "Syncing", health: "moving", message: "Its bundle or its objects have just changed." };
  if (error) return { ...row, state: "Failed", health: "failing", message: error };
  if (hold) return { ...row, state: "Held", health: "failing", message: hold };
  if (unsettled > 0)
    return { ...row, state: "OutOfSync", health: "waiting", message: `Out of sync: ${unsettled} of ${all}.` };
  if (troubledSince !== undefined) return { ...row, state: "Waiting", health: "waiting", message: warning ?? "" };
  return { ...row, state: "InSync", health: "settled", message: `In sync: ${all}.` };
}

export function partOf(
  { site }: Visited,
  group: Group,
  { name, standing, remark, fields }: Tracked,
): Part & { subject: ObjectRef } {
  const kind = group.resource?.kind ?? group.kind;
  const { health, message } = STANDINGS[standing];
  const isSettled = standing === "InSync";
  return {
    name: `${kind}/${name}`,
    group: group.integration,
    subject: { kind, ...nameOf(site, group, name) },
    state: standing,
    health,
    message: isSettled ? message : (remark ?? message),
    drift: isSettled ? undefined : fields,
  };
}
