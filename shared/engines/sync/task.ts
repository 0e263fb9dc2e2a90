import type { ClusterIo, Io, TaskResult } from "#engine";
import { Failure } from "#toolkit/answers.ts";
import type { Cluster } from "./bundle.ts";
import { credentialsOf } from "./credentials.ts";
import { openBundle } from "./pushed.ts";
import { interrupted, type Order, resultOf } from "./visit/ledger.ts";
import { visitSite } from "./visit/run.ts";
import { Chores } from "./writing/chores.ts";

/** Visits one site with the caller's latest bundle. In `observe` mode that is a dry run. */
export async function runVisit(io: Io, order: Order): Promise<TaskResult> {
  const { cluster, caller, last, isObserving } = order;
  const bundle = await io.bundle(caller);
  if (!bundle) return {};
  const { siteMap, options } = openBundle(bundle.content);
  const site = siteMap.site({ cluster, namespace: order.site });
  if (!site) return {};

  const chores = new Chores(last?.chores ?? [], (open) => io.remember(interrupted(order, open)));
  const report = await visitSite(
    {
      now: () => io.now(),
      isTimeShort: () => io.isTimeShort(),
      secret: (path, version) => io.secret(path, version),
      reach: (other, privileged) => reach(io, other, privileged),
      isCurrent: async () => (await io.bundle(caller))?.digest === bundle.digest,
      siteMap,
      options,
      dryRun: isObserving,
      chores,
      // Their bundles may have been withdrawn, or lost with the table and not yet pushed again.
      sparesOtherCallers: true,
    },
    site,
  );
  return resultOf(order, { report, digest: bundle.digest, chores: chores.open, now: io.now() });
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
