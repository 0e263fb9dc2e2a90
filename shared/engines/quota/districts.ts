import type { Fact, Plan, View, Watch } from "#engine";
import { compareText, isRecord, type Json } from "#kube/json.ts";
import { Cache } from "#toolkit/cache.ts";
import { adapters } from "./jobs/adapters.ts";
import type { Model } from "./model.ts";
import type { Settings } from "./settings.ts";

/**
 * Namespaces and quota trees that can affect no others. A job meets its Workloads only within a namespace, and a
 * Workload meets others only within a tree, so each district can be decided alone.
 */
class District {
  /** The least of its members' names, which orders districts whatever the order of the facts. */
  name: string;
  readonly facts = new Map<Watch, Fact[]>();
  readonly claims: Json[] = [];
  #joined: District | undefined;

  constructor(name: string) {
    this.name = name;
  }

  get whole(): District {
    let whole: District = this.#joined ?? this;
    while (whole.#joined) whole = whole.#joined;
    if (this.#joined) this.#joined = whole;
    return whole;
  }

  join(other: District): void {
    const [a, b] = [this.whole, other.whole];
    if (a === b) return;
    if (a.name < b.name) b.#joined = a;
    else a.#joined = b;
  }

  add(watch: Watch, facts: Fact[]): void {
    const known = this.facts.get(watch);
    if (known) for (const fact of facts) known.push(fact);
    else this.facts.set(watch, facts);
  }
}

/** Decides each district alone. One that was at rest, and in which nothing has changed, keeps its plan. */
export function byDistrict(view: View<Settings>, model: Model, decide: (view: View<Settings>) => Plan): Plan[] {
  const { enable, blockAdmission } = view.settings.waitForPodsReady;
  // Any Workload whose pods are not ready then holds up all the others.
  if (enable && blockAdmission) return [decide(view)];

  const { districts, divided } = divide(view, model);
  const common = commonInputs(view, model, divided);
  return districts.map((district) => {
    const inputs = [common, ...district.claims].concat(...district.facts.values());
    const [first = common] = [...district.facts.values()].flatMap((facts) => facts[0] ?? []);
    const kept = restingPlans.get(first, inputs, () => ({}));
    if (kept.plan && view.now >= kept.since && view.now < (kept.plan.wakeAt ?? Infinity)) return kept.plan;

    let isAnyBackingOff = false;
    const plan = decide({
      ...view,
      all: <F extends Fact>(watch: Watch<F>) =>
        divided.has(watch) ? ((district.facts.get(watch) ?? []) as F[]) : view.all(watch),
      isBackingOff: (resource, name) => view.isBackingOff(resource, name) && (isAnyBackingOff = true),
    });
    const isAtRest = plan.writes.length === 0 && plan.tasks.length === 0 && !isAnyBackingOff;
    Object.assign(kept, { plan: isAtRest ? plan : undefined, since: view.now });
    return plan;
  });
}

const restingPlans = new Cache<{ plan: Plan; since: number } | { plan?: undefined }>();
const commons = new Cache<object>();

/** An object that keeps its identity for as long as everything that all districts read stays the same. */
function commonInputs(view: View<Settings>, { dialect }: Model, divided: ReadonlySet<Watch>): object {
  const all = [...Object.values<Watch>(dialect.watches), ...adapters.map(({ watch }) => watch)];
  const unreadable = JSON.stringify(all.map((watch) => [...view.unreadable(watch)]));
  const facts = all.flatMap((watch) => (divided.has(watch) ? [] : view.all(watch)));
  return commons.get(view.settings, [dialect, unreadable, ...facts], () => ({}));
}

function divide(view: View, model: Model) {
  const { workloads, localQueues, limitRanges, clusterQueues, cohorts, namespaces } = model.dialect.watches;
  const jobs = adapters.map(({ watch }) => watch);
  const parts = new Map<string, District>();
  const partOf = (kind: string, name = "") => {
    const key = `${kind}/${name}`;
    const part = parts.get(key) ?? new District(key);
    parts.set(key, part);
    return part;
  };
  const link = (namespace: string | undefined, queue: string | undefined) =>
    queue !== undefined && partOf("Namespace", namespace).join(partOf("ClusterQueue", queue));

  for (const fact of model.cohorts.facts.values()) {
    const part = partOf("Cohort", fact.metadata.name);
    part.add(cohorts, [fact]);
    if (fact.spec.parentName) part.join(partOf("Cohort", fact.spec.parentName));
  }
  for (const fact of model.clusterQueues.facts.values()) {
    const part = partOf("ClusterQueue", fact.metadata.name);
    part.add(clusterQueues, [fact]);
    if (fact.spec.cohortName) part.join(partOf("Cohort", fact.spec.cohortName));
  }
  for (const { metadata, spec } of model.localQueues.facts.values()) link(metadata.namespace, spec.clusterQueue);
  for (const watch of [workloads, localQueues, limitRanges, ...jobs]) {
    const all = view.all<Fact>(watch);
    for (const [namespace, facts] of byNamespace(all)) partOf("Namespace", namespace).add(watch, facts);
  }
  // A LocalQueue can be made anew for another ClusterQueue while its Workloads hold quota in the first.
  for (const { metadata, status } of view.all(workloads)) {
    if (status.admission) link(metadata.namespace, status.admission.clusterQueue);
  }
  for (const [key, spends] of [workloads, ...jobs].flatMap((watch) => [...view.claims(watch)])) {
    const [namespace] = key.split("/");
    link(namespace, queueCharged(spends));
    partOf("Namespace", namespace).claims.push(key, spends);
  }
  for (const [name, fact] of model.namespaces.facts) parts.get(`Namespace/${name}`)?.add(namespaces, [fact]);

  const divided = new Set<Watch>([workloads, localQueues, limitRanges, clusterQueues, cohorts, namespaces, ...jobs]);
  return { districts: merge([...parts.values()]), divided };
}

function merge(parts: readonly District[]): District[] {
  for (const part of parts) {
    const { whole } = part;
    if (whole === part) continue;
    for (const [watch, facts] of part.facts) whole.add(watch, facts);
    for (const claim of part.claims) whole.claims.push(claim);
  }
  return parts.filter((part) => part.whole === part).sort((a, b) => compareText(a.name, b.name));
}

function byNamespace(facts: readonly Fact[]): Map<string | undefined, Fact[]> {
  const groups = new Map<string | undefined, Fact[]>();
  for (const fact of facts) {
    const group = groups.get(fact.metadata.namespace);
    if (group) group.push(fact);
    else groups.set(fact.metadata.namespace, [fact]);
  }
  return groups;
}

/** A Workload's claim names it in its admission, and a job's start by itself. */
function queueCharged(spends: unknown): string | undefined {
  if (!isRecord(spends)) return undefined;
  return typeof spends.clusterQueue === "string" ? spends.clusterQueue : queueCharged(spends.admission);
}
