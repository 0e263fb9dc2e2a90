import type { Facts } from "#contract/engine.ts";
import { contentsOf, siteKey, type Visited, visitedAt } from "./progress.ts";
import { type ClusterVerdict, judgeCluster, NOTHING, type Tally } from "./planning/holds.ts";

/** A site that has never been read holds up the deletions of others for this long. */
const FIRST_READ_MS = 10_000;

/** What a site adds to its cluster's count under a bundle. Undefined until a visit has tried. */
export function tallyOf(last: Visited | undefined, digest: string): Tally | undefined {
  if (last?.tally?.digest === digest) return last.tally;
  if (last?.digest !== digest) return undefined;
  if (!last.tally) return last.at - (last.troubledSince ?? last.at) >= FIRST_READ_MS ? NOTHING : undefined;
  // It cannot be read, so anything that it had may be going.
  const size = last.tally.managed + last.tally.additions;
  return { ...NOTHING, managed: size, unseen: size };
}

/** Whether a bundle's deletions may go ahead on the scope's cluster, by what its visits have found so far. */
export function clusterVerdict(facts: Facts, caller: string, digest: string): ClusterVerdict {
  const sites = contentsOf(facts, caller)?.sites ?? [];
  const visits = sites.map((site) => visitedAt(facts, siteKey(facts.cluster, caller, site)));
  return judgeCluster(visits.map((last) => tallyOf(last, digest))).verdict;
}
