import type { ClusterIo, Io, TaskResult } from "#contract/engine.ts";
import { parseTime } from "#util/time.ts";
import { Failure } from "#toolkit/answers.ts";
import type { Cluster } from "./bundle.ts";
import { credentialsOf } from "./credentials.ts";
import { openBundle } from "./pushed.ts";
import { placeOf, sitesOf } from "./sites.ts";
import { tallyOf } from "./tallies.ts";
import { interrupted, type Order, resultOf, tallyToKeep } from "./visit/ledger.ts";
import { beginVisit } from "./visit/run.ts";
import { type Chore, Chores } from "./writing/chores.ts";

/** Visits one site with the caller's latest bundle. In `observe` mode that is a dry run. */
export async function runVisit(io: Io, order: Order): Promise<TaskResult> {
  const { cluster, caller, last, isObserving } = order;
  const bundle = await io.bundle(caller);
  if (!bundle) return {};
  const { siteMap, options, allowedAt = Infinity } = openBundle(bundle.content);
  const site = siteMap.site({ cluster, namespace: order.site });
  if (!site) return {};

  const { digest } = bundle;
  let tally = last?.tally;
  const saveProgress = (open: Chore[]) => io.saveProgress({ ...interrupted(order, open), tally });
  const chores = new Chores(last?.chores ?? [], saveProgress);
  const allowsDeletions = options.allowDeletions && last?.allowanceSpent !== digest;
  const visit = await beginVisit(
    {
      now: () => io.now(),
      isTimeShort: () => io.isTimeShort(),
      secret: (path, version) => io.secret(path, version),
      reach: (other, privileged) => reach(io, other, privileged),
      isCurrent: async () => (await io.bundle(caller))?.digest === digest,
      siteMap,
      options,
      isObserving,
      chores,
      isAllowed: ({ metadata }) => allowsDeletions && !(parseTime(metadata.creationTimestamp ?? "") > allowedAt),
      firstTally: tally?.digest === digest ? tally : undefined,
    },
    site,
  );

  // After a crash, what this visit creates would otherwise count as managed before it.
  const counted = tallyToKeep(visit.report, digest);
  const isFirstCount = tally?.digest !== digest;
  tally = counted ?? tally;
  if (isFirstCount && counted?.additions && counted.deletions) await saveProgress(chores.open);

  const others = () => sitesOf(site.cluster).filter(({ namespace }) => namespace !== site.namespace);
  const report = await visit.finish({
    tallies: () => others().map((other) => tallyOf(order.lastAt(placeOf(other).namespace), digest)),
  });
  return resultOf(order, { report, digest, chores: chores.open, now: io.now() });
}

/** Always at its registered address. Of its document, only the privileged token counts. */
async function reach(io: Io, cluster: Cluster, privileged: boolean): Promise<ClusterIo> {
  const needsToken = privileged && cluster.clusterAdminAutomationToken !== undefined;
  const credentials = needsToken
    ? await credentialsOf(cluster, true, (path, version) => io.secret(path, version))
    : undefined;
  const answer = await io.reach(cluster.name, credentials?.token);
  if (!answer.ok) throw new Failure(`is unreachable: ${answer.message}`);
  return answer.value;
}
