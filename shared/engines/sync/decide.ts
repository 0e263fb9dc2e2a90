import type { Io, Note, Plan, Task, TaskResult, View } from "#engine";
import { contentsKey, contentsOf, followedBy, siteKey, type Visited, visitedAt } from "./memo.ts";
import { openBundle } from "./pushed.ts";
import { placeOf, sitesOf } from "./sites.ts";
import { runVisit } from "./task.ts";
import { PAUSE_MS } from "./visit/ledger.ts";
import { type Known, knownIn } from "./watches.ts";

/** A site is visited this often in a row for changes to its objects, and from then on once in each pause. */
const FREE_VISITS = 10;
const BLIND_POLL_MS = 60_000;

/** One task for each site that is due. Tasks make every write, since each depends on what is live. */
export function decide(view: View): Plan {
  const { cluster, now, bundles, isObserving } = view;
  const known = knownIn(view);
  const unclaimed = new Set(view.memos.keys());
  const plan: Plan = { writes: [], tasks: [], notes: [] };

  for (const [caller, digest] of bundles) {
    const contents = contentsOf(view, caller);
    const isOpen = contents?.digest === digest;
    unclaimed.delete(contentsKey(caller));
    if (!isOpen) {
      const reason = `Open bundle ${digest.slice(0, 12)}`;
      plan.tasks.push({ key: contentsKey(caller), reason, run: (io) => listSites(io, cluster, caller) });
    }
    for (const site of contents?.sites ?? []) {
      const key = siteKey(cluster, caller, site);
      unclaimed.delete(key);
      if (!isOpen) continue;
      const last = visitedAt(view, key);
      const { reason, dueAt, isContested } = nextVisit(view, known, { key, digest, last });
      const order = { cluster, caller, site, last, known, isObserving };
      if (dueAt <= now) plan.tasks.push({ key, reason, run: (io) => runVisit(io, order) });
      else plan.wakeAt = Math.min(dueAt, plan.wakeAt ?? Infinity);
      if (isContested) plan.notes.push(contestedNote(siteKey(cluster, "", site)));
    }
  }
  return { ...plan, tasks: [...plan.tasks, ...[...unclaimed].map(forget)] };
}

interface NextVisit {
  reason: string;
  dueAt: number;
  /** Nothing is known to have changed. */
  isRoutine?: boolean;
  isContested?: boolean;
}

export function nextVisit(
  view: View,
  known: Known,
  site: { key: string; digest: string; last: Visited | undefined },
): NextVisit {
  const { key, digest, last } = site;
  if (last?.digest !== digest) return { reason: `Sync it with bundle ${digest.slice(0, 12)}`, dueAt: 0 };
  if (last.wasObserving !== view.isObserving) return { reason: "The mode changed", dueAt: 0 };

  const kinds = followedBy(last);
  const pollAt = kinds.some(({ resource }) => known.isBlindTo(resource)) ? last.at + BLIND_POLL_MS : Infinity;
  const routine = { reason: "Look again", isRoutine: true, dueAt: Math.min(view.memos.get(key)?.wakeAt ?? 0, pollAt) };
  const changed = kinds.filter(({ resource, versions }) =>
    [...versions].some(([tag, version]) => known.versionOf(resource, tag) !== version),
  );
  if (changed.length === 0) return routine;

  const plurals = [...new Set(changed.map(({ resource }) => resource.plural))].join(" and ");
  const dueAt = Math.min(routine.dueAt, last.pacedUntil - (FREE_VISITS - 1) * PAUSE_MS);
  const hasApplied = last.groups.some(({ objects }) => objects.some((one) => one.standing === "InSync" && one.fields));
  return { reason: `Its ${plurals} may have changed`, dueAt, isContested: hasApplied && dueAt > view.now };
}

async function listSites(io: Io, name: string, caller: string): Promise<TaskResult> {
  const bundle = await io.bundle(caller);
  if (!bundle) return {};
  const cluster = openBundle(bundle.content).tree.clusters.find((one) => one.name === name);
  const sites = cluster ? sitesOf(cluster).map((site) => placeOf(site).namespace) : [];
  return { memo: { type: "contents", caller, digest: bundle.digest, sites } };
}

function forget(key: string): Task {
  return { key, reason: "No bundle names it any more, so it is left as it is", run: async () => ({}) };
}

function contestedNote(subject: string): Note {
  const message =
    `Its objects are changed again after each repair, so Tender now waits ${PAUSE_MS / 1000} s between repairs. ` +
    "Find the other writer and stop it, or drop the field from the tree.";
  return { subject, reason: "Contested", message };
}
