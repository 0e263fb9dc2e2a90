import type { Io, Note, Decision, TaskResult, View } from "#contract/engine.ts";
import { versionsIn } from "#toolkit/following.ts";
import { forgetOthers } from "#toolkit/tasks.ts";
import { earliest, REPAIR_PAUSE_MS } from "#toolkit/timing.ts";
import { contentsKey, contentsOf, siteKey, visitedAt } from "./progress.ts";
import { nextVisit } from "./next-visit.ts";
import { openBundle } from "./pushed.ts";
import { placeOf, sitesOf } from "./sites.ts";
import { clusterVerdict } from "./tallies.ts";
import { runVisit } from "./task.ts";
import { watches } from "./watches.ts";

/** One task for each site that is due. Tasks make every write, since each depends on what is live. */
export function decide(view: View): Decision {
  const { cluster, now, bundles, isObserving } = view;
  const known = versionsIn(view, watches(view));
  const keys: string[] = [];
  const decision: Decision = { writes: [], tasks: [], notes: [] };

  for (const [caller, digest] of bundles) {
    const contents = contentsOf(view, caller);
    const isOpen = contents?.digest === digest;
    keys.push(contentsKey(caller));
    if (!isOpen) {
      const reason = `Open bundle ${digest.slice(0, 12)}`;
      decision.tasks.push({ key: contentsKey(caller), reason, run: (io) => listSites(io, cluster, caller) });
    }
    const verdict = clusterVerdict(view, caller, digest);
    const lastAt = (site: string) => visitedAt(view, siteKey(cluster, caller, site));
    for (const site of contents?.sites ?? []) {
      const key = siteKey(cluster, caller, site);
      keys.push(key);
      if (!isOpen) continue;
      const last = visitedAt(view, key);
      const { reason, dueAt, isContested } = nextVisit(view, known, { key, digest, last, verdict });
      const order = { cluster, caller, site, last, lastAt, known, isObserving };
      if (dueAt <= now) decision.tasks.push({ key, reason, run: (io) => runVisit(io, order) });
      else decision.wakeAt = earliest([decision.wakeAt, dueAt]);
      if (isContested) decision.notes.push(contestedNote(siteKey(cluster, "", site)));
    }
  }
  const forgetting = forgetOthers(view, keys, "No bundle names it any more, so it is left as it is");
  return { ...decision, tasks: [...decision.tasks, ...forgetting] };
}

async function listSites(io: Io, name: string, caller: string): Promise<TaskResult> {
  const bundle = await io.bundle(caller);
  if (!bundle) return {};
  const cluster = openBundle(bundle.content).tree.clusters.find((one) => one.name === name);
  const sites = cluster ? sitesOf(cluster).map((site) => placeOf(site).namespace) : [];
  return { progress: { type: "contents", caller, digest: bundle.digest, sites } };
}

function contestedNote(subject: string): Note {
  const message =
    `Its objects are changed again after each repair, so Tender now waits ${REPAIR_PAUSE_MS / 1000} s between repairs. ` +
    "Find the other writer and stop it, or drop the field from the tree.";
  return { subject, reason: "Contested", message };
}
