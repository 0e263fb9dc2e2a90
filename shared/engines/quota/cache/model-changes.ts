import type { Fact } from "#contract/engine.ts";
import { sameContent } from "#kube/content.ts";
import type { FactIndex, Model } from "../model.ts";
import { type QuotaTrees, buildTrees } from "../queues/queue.ts";

/** All that a decision reads besides Workloads and jobs. */
export interface Terms {
  model: Model;
  trees: QuotaTrees;
}

/** By key, the objects whose change bears on a Workload. A queue's status does not. */
export interface Amendments {
  namespaces: ReadonlySet<string>;
  localQueues: ReadonlySet<string>;
  clusterQueues: ReadonlySet<string>;
}

/** Any Workload may depend on these, and they seldom change. */
const COMMON = ["flavors", "checks", "workloadPriorityClasses", "priorityClasses", "runtimeClasses"] as const;

/** Whether what was decided under one model can still stand, in part, under the other. */
export function canFollow(before: Model, after: Model): boolean {
  return (
    before.now <= after.now &&
    before.settings === after.settings &&
    before.api === after.api &&
    COMMON.every((name) => changedIn<Fact>(before[name], after[name]).length === 0)
  );
}

/** The forest is planted anew only if its shape or quotas may have changed. */
export function amend(last: Terms | undefined, model: Model): { trees: QuotaTrees; amendments: Amendments } {
  const old = last?.model ?? model;
  const queues = [
    ...changedIn(old.clusterQueues, model.clusterQueues, sameTerms),
    ...differing(old.heldQueues, model.heldQueues, sameContent),
  ];
  const cohorts = changedIn(old.cohorts, model.cohorts, sameTerms);
  const trees = last && queues.length + cohorts.length === 0 ? last.trees : buildTrees(model);
  // A queue inherits the faults of its cohorts.
  const faulted = differing((last?.trees ?? trees).queues, trees.queues, (a, b) => a.fault === b.fault);
  const limited = differing(old.limitRanges, model.limitRanges, sameContent);
  const amendments = {
    namespaces: new Set([...changedIn(old.namespaces, model.namespaces), ...limited]),
    localQueues: new Set(changedIn(old.localQueues, model.localQueues, sameTerms)),
    clusterQueues: new Set([...queues, ...faulted]),
  };
  return { trees, amendments };
}

function sameTerms<F extends Fact & { spec: unknown }>(a: F, b: F): boolean {
  return a.metadata.deletionTimestamp === b.metadata.deletionTimestamp && sameContent(a.spec, b.spec);
}

function changedIn<F extends Fact>(
  before: FactIndex<F>,
  after: FactIndex<F>,
  same: (a: F, b: F) => boolean = sameContent,
) {
  const hasTurned = (key: string) => before.unreadable.has(key) !== after.unreadable.has(key);
  return [
    ...differing(before.facts, after.facts, same),
    ...[...before.unreadable, ...after.unreadable].filter(hasTurned),
  ];
}

function differing<T>(before: ReadonlyMap<string, T>, after: ReadonlyMap<string, T>, same: (a: T, b: T) => boolean) {
  if (before === after) return [];
  const keys = [...after.keys()].filter((key) => !before.has(key));
  before.forEach((old, key) => {
    const fresh = after.get(key);
    if (fresh !== old && !(fresh && same(old, fresh))) keys.push(key);
  });
  return keys;
}
