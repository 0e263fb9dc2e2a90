import type { ClusterIo, Io } from "#contract/engine.ts";
import { wasRefusedWith } from "#toolkit/answers.ts";
import { TaskClient } from "#toolkit/client.ts";
import { inParallel } from "#toolkit/tasks.ts";
import type { Cluster } from "../bundle.ts";
import type { Live } from "../objects.ts";
import type { Options } from "../options.ts";
import type { ChangeCount } from "../planning/holds.ts";
import type { SyncTarget, TargetIndex } from "../targets.ts";
import type { FollowUps } from "../writing/follow-ups.ts";
import type { Report } from "./report.ts";

/** What a reconcile is given. A single run and a pushed bundle differ only in this. */
export interface ReconcileInputs extends Pick<Io, "now" | "isTimeShort" | "secret"> {
  targetIndex: TargetIndex;
  options: Options;
  /** Nothing is written. `tender sync plan` observes too. */
  isObserving: boolean;
  followUps: FollowUps;
  /** Throws a `Failure` where the cluster has no usable credentials. */
  reach(cluster: Cluster, privileged: boolean): Promise<ClusterIo>;
  /** Asks whether the tree is still the latest, as is due before a deletion. */
  isCurrent(): Promise<boolean>;
  /** Whether `--allow-deletions` covers the object. */
  isAllowed(live: Live): boolean;
  /** The target's first count under this tree, which what the tree has created since must not raise. */
  firstCount: ChangeCount | undefined;
}

/** What each step of reconciling one target is given. */
export interface Context extends ReconcileInputs, SyncTarget {
  client: TaskClient;
  report: Report;
}

/** Of the namespace. `new`: this reconcile creates it, or would. `missing`: objects have to wait for it. */
export type Presence = "present" | "new" | "missing";

const MAX_CONFLICTS = 5;

/** Handles a few items at a time, and marks the report unfinished if time runs short. */
export async function processAll<T>(context: Context, items: readonly T[], handle: (item: T) => Promise<void>) {
  if (!(await inParallel(context, items, handle))) context.report.isUnfinished = true;
}

/** A write is conditional on the version that it was decided on. Where the object has changed, the step decides again. */
export async function againOnConflict(step: (isRetry: boolean) => Promise<void>): Promise<void> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await step(conflicts > 0);
    } catch (error) {
      if (conflicts === MAX_CONFLICTS || !wasRefusedWith(409, error)) throw error;
    }
  }
}
