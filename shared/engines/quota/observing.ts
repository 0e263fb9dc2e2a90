import * as z from "zod";
import type { Write } from "#contract/engine.ts";
import { Condition, findCondition, isTrue } from "#kube/conditions.ts";
import { objectKey } from "#kube/object.ts";
import type { Model } from "./model.ts";
import { PODS_READY_MANAGER } from "./names.ts";
import type { DesiredWorkload, Edit } from "./workloads/desired.ts";
import { statusWrite, workloadWrite } from "./workloads/write.ts";

// A write that is held back counts as divergence. A Kueue that agrees still words its reports differently, and leaves
// some unwritten, so while Tender only observes it wants no write but those that carry a decision.

const FinalizerPatch = z.object({ metadata: z.object({ finalizers: z.array(z.string()) }) });
const ConditionsPatch = z.object({ status: z.object({ conditions: z.array(Condition) }) });

/** The write that a Workload needs, if that changes what may run. */
export function workloadDecision(desired: DesiredWorkload): Write | undefined {
  if (desired.lock) return undefined;
  if (changesState(desired)) return statusWrite(desired);
  const { edit, spends } = desired;
  return edit && !spends && isDecisive(edit, desired) ? workloadWrite(desired) : undefined;
}

function isDecisive(edit: Edit, { workload }: DesiredWorkload): boolean {
  if (edit.verb === "delete" || edit.spends) return true;
  if (FinalizerPatch.safeParse(edit.body).success) return workload.metadata.deletionTimestamp !== undefined;
  return edit.manager !== PODS_READY_MANAGER;
}

/** Whether a write to a queue, flavor or check lets its deletion go ahead, or contradicts its `Active` condition. */
export function isQueueDecision(write: Write, { clusterQueues, localQueues, flavors, checks }: Model): boolean {
  if (!("body" in write)) return true;
  const key = objectKey(write.target);
  const isKind = ({ resource }: Pick<Write, "resource">) => resource.kind === write.resource.kind;
  if (FinalizerPatch.safeParse(write.body).success) {
    const index = [clusterQueues, flavors, checks].find(isKind);
    return !index?.readable(key) || index.readable(key)?.metadata.deletionTimestamp !== undefined;
  }
  const wanted = findCondition(ConditionsPatch.safeParse(write.body).data?.status.conditions ?? [], "Active");
  const shown = findCondition(
    [clusterQueues, localQueues].find(isKind)?.readable(key)?.status.conditions ?? [],
    "Active",
  );
  return wanted !== undefined && shown !== undefined && wanted.status !== shown.status;
}

/** A missing condition is as good as a false one. An eviction takes nothing from a Workload without quota. */
function changesState(desired: DesiredWorkload): boolean {
  const was = (type: string) => isTrue(desired.workload.status.conditions, type);
  const flips = (type: string) => desired.is(type) !== was(type);
  const becomes = (type: string) => desired.is(type) && !was(type);
  return (
    ["QuotaReserved", "Admitted"].some(flips) ||
    ["Finished", "DeactivationTarget"].some(becomes) ||
    (becomes("Evicted") && was("QuotaReserved"))
  );
}
