import type { Fact, Facts, View, Watch } from "#contract/engine.ts";
import { compareText } from "#util/json.ts";
import { objectKey, type Resource } from "#kube/object.ts";
import type { LimitRange } from "./facts/built-in.ts";
import type { Settings } from "./settings.ts";
import { dialectOf } from "./versions/dialect.ts";
import { heldQueuesOf } from "./workloads/unreadable.ts";

/** The facts of one watch, by object key. */
export class Catalog<F extends Fact> {
  readonly resource: Resource;
  readonly unreadable: ReadonlySet<string>;
  /** In key order, so that no decision depends on the order in which facts arrived. */
  readonly facts: ReadonlyMap<string, F>;

  constructor(facts: Facts, watch: Watch<F>) {
    const entries = facts.all(watch).map((fact) => [objectKey(fact.metadata), fact] as const);
    this.resource = watch.resource;
    this.unreadable = facts.unreadable(watch);
    this.facts = new Map(entries.sort(([a], [b]) => compareText(a, b)));
  }

  /** The fact, unless it is stale. */
  readable(key: string): F | undefined {
    return this.unreadable.has(key) ? undefined : this.facts.get(key);
  }

  allReadable(): F[] {
    return [...this.facts].filter(([key]) => !this.unreadable.has(key)).map(([, fact]) => fact);
  }

  /** An unreadable object is not missing. */
  isMissing(key: string): boolean {
    return !this.facts.has(key) && !this.unreadable.has(key);
  }
}

/** Everything but the Workloads and jobs, indexed for one decision. */
export type Model = ReturnType<typeof readModel>;

export function readModel(view: View<Settings>) {
  const dialect = dialectOf(view);
  const { watches } = dialect;
  const localQueues = new Catalog(view, watches.localQueues);
  return {
    dialect,
    now: view.now,
    settings: view.settings,
    clusterQueues: new Catalog(view, watches.clusterQueues),
    localQueues,
    heldQueues: heldQueuesOf(view, watches.workloads, localQueues),
    cohorts: new Catalog(view, watches.cohorts),
    flavors: new Catalog(view, watches.flavors),
    checks: new Catalog(view, watches.checks),
    workloadPriorityClasses: new Catalog(view, watches.workloadPriorityClasses),
    priorityClasses: new Catalog(view, watches.priorityClasses),
    namespaces: new Catalog(view, watches.namespaces),
    runtimeClasses: new Catalog(view, watches.runtimeClasses),
    limitRanges: byNamespace(new Catalog(view, watches.limitRanges)),
  };
}

function byNamespace(ranges: Catalog<LimitRange>): ReadonlyMap<string, { facts: LimitRange[]; unreadable?: string }> {
  const groups = new Map<string, { facts: LimitRange[]; unreadable?: string }>();
  for (const key of [...ranges.facts.keys(), ...[...ranges.unreadable].sort(compareText)]) {
    const [namespace = ""] = key.split("/");
    const group = groups.get(namespace) ?? { facts: [] };
    const fact = ranges.readable(key);
    if (fact) group.facts.push(fact);
    else group.unreadable = key;
    groups.set(namespace, group);
  }
  return groups;
}

export function cannotRead(kind: string, key: string): string {
  return `${kind} ${key} cannot be read`;
}

export function needsUnsupported(subject: string, feature: string): string {
  return `${subject} needs ${feature}, which Tender does not support`;
}
