import type { ClusterIo, Io, TaskResult } from "#contract/engine.ts";
import { Failure } from "#toolkit/answers.ts";
import { parseTime } from "#util/time.ts";
import type { Cluster } from "./bundle.ts";
import { credentialsOf } from "./client.ts";
import { changeCountOf } from "./due.ts";
import { storedProgress } from "./progress.ts";
import { openBundle } from "./pushed.ts";
import { prepareReconcile } from "./reconcile/reconcile.ts";
import { countToKeep, interrupted, resultOf, type TaskInputs } from "./reconcile/results.ts";
import { placeOf, targetsOf } from "./targets.ts";
import { type FollowUp, FollowUps } from "./writing/follow-ups.ts";

/** Reconciles one target with the caller's latest bundle.  */
export async function runTask(io: Io, task: TaskInputs): Promise<TaskResult> {
  const { cluster, caller, last, isObserving } = task;
  const bundle = await io.bundle(caller);
  if (!bundle) return {};
  const { targetIndex, options, allowedAt = Infinity } = openBundle(bundle.content);
  const target = targetIndex.target({ cluster, namespace: task.target });
  if (!target) return {};

  const { digest } = bundle;
  let changeCount = last?.changeCount;
  const saveProgress = (open: FollowUp[]) =>
    io.saveProgress(storedProgress({ ...interrupted(task, open), changeCount }));
  const followUps = new FollowUps(last?.followUps ?? [], saveProgress);
  const allowsDeletions = options.allowDeletions && last?.allowanceSpent !== digest;
  const prepared = await prepareReconcile(
    {
      now: () => io.now(),
      isTimeShort: () => io.isTimeShort(),
      secret: (path, version) => io.secret(path, version),
      reach: (other, privileged) => reach(io, other, privileged),
      isCurrent: async () => (await io.bundle(caller))?.digest === digest,
      targetIndex,
      options,
      isObserving,
      followUps,
      isAllowed: ({ metadata }) => allowsDeletions && !(parseTime(metadata.creationTimestamp ?? "") > allowedAt),
      firstCount: changeCount?.digest === digest ? changeCount : undefined,
    },
    target,
  );

  // After a crash, what this reconcile creates would otherwise count as managed before it.
  const counted = countToKeep(prepared.report, digest);
  const isFirstCount = changeCount?.digest !== digest;
  changeCount = counted ?? changeCount;
  if (isFirstCount && counted?.additions && counted.deletions) await saveProgress(followUps.open);

  const others = () => targetsOf(target.cluster).filter(({ namespace }) => namespace !== target.namespace);
  const report = await prepared.finish({
    changeCounts: () => others().map((other) => changeCountOf(task.lastAt(placeOf(other).namespace), digest)),
  });
  return resultOf(task, { report, digest, followUps: followUps.open, now: io.now() });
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
