import type { Fact } from "#contract/engine.ts";
import { sameContent } from "#kube/content.ts";
import type { FactIndex, Model } from "../model.ts";
import { buildTrees, type QuotaTrees } from "../queues/queue.ts";

/** The keys of the objects that changed in a way that affects Workloads. A change to a queue's status does not. */
export interface ModelChanges {
  namespaces: ReadonlySet<string>;
  localQueues: ReadonlySet<string>;
  clusterQueues: ReadonlySet<string>;
}

/** Any Workload may depend on these, and they seldom change. */
const COMMON = ["flavors", "checks", "workloadPriorityClasses", "priorityClasses", "runtimeClasses"] as const;

/** Whether no result of a decision under the earlier model can be reused under the later. */
export function invalidatesAll(before: Model, after: Model): boolean {
  return (
    before.now > after.now ||
    before.settings !== after.settings ||
    before.api !== after.api ||
    COMMON.some((name) => changedIn<Fact>(before[name], after[name]).length > 0)
  );
}

/** Finds what changed since the last decision. The trees are rebuilt only if their shape or quotas may have changed. */
export function compareModels(last: { model: Model; trees: QuotaTrees } | undefined, model: Model) {
  const old = last?.model ?? model;
  const queues = [
    ...changedIn(old.clusterQueues, model.clusterQueues, sameSpec),
    ...differing(old.heldQueues, model.heldQueues, sameContent),
  ];
  const cohorts = changedIn(old.cohorts, model.cohorts, sameSpec);
  const trees = last && queues.length + cohorts.length === 0 ? last.trees : buildTrees(model);
  // A queue inherits the faults of its cohorts.
  const faulted = differing((last?.trees ?? trees).queues, trees.queues, (a, b) => a.fault === b.fault);
  const limited = differing(old.limitRanges, model.limitRanges, sameContent);
  const modelChanges: ModelChanges = {
    namespaces: new Set([...changedIn(old.namespaces, model.namespaces), ...limited]),
    localQueues: new Set(changedIn(old.localQueues, model.localQueues, sameSpec)),
    clusterQueues: new Set([...queues, ...faulted]),
  };
  return { trees, modelChanges };
}

function sameSpec<F extends Fact & { spec: unknown }>(a: F, b: F): boolean {
  return a.metadata.deletionTimestamp === b.metadata.deletionTimestamp && sameContent(a.spec, b.spec);
}

function changedIn<F extends Fact>(
  before: FactIndex<F>,
  after: FactIndex<F>,
  same: (a: F, b: F) => boolean = sameContent,
) {
  const hasFlipped = (key: string) => before.unreadable.has(key) !== after.unreadable.has(key);
  return [
    ...differing(before.facts, after.facts, same),
    ...[...before.unreadable.keys(), ...after.unreadable.keys()].filter(hasFlipped),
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
