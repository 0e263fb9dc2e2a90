import type { ConditionState } from "#kube/conditions.ts";
import type { Usage } from "../amounts.ts";
import type { ClusterQueue } from "../facts/queues.ts";
import { cannotRead, needsUnsupported, type Model } from "../model.ts";
import { Cohorts } from "../tree/cohorts.ts";
import { QuotaNode } from "../tree/node.ts";
import type { Draft } from "../workloads/draft.ts";
import { clusterQueueActivity, flavorsOf, unsupportedByQueue } from "./activity.ts";

/** A Workload that holds quota. */
export interface Holder {
  draft: Draft;
  queue: Queue;
  usage: Usage;
}

/** A ClusterQueue as a leaf of its tree. */
export class Queue extends QuotaNode {
  readonly fact: ClusterQueue;
  readonly spec: ClusterQueue["spec"];
  readonly flavors: readonly string[];
  readonly activity: ConditionState;
  /** Why it cannot admit whatever its `Active` condition says, if so. */
  readonly fault?: string;
  readonly holders: Holder[] = [];

  constructor(fact: ClusterQueue, cohorts: Cohorts, model: Model) {
    super(fact.metadata.name, fact.spec, cohorts.node(fact.spec.cohortName));
    this.fact = fact;
    this.spec = fact.spec;
    this.flavors = flavorsOf(fact);
    this.activity = clusterQueueActivity(fact, model);
    this.lends = !model.clusterQueues.unreadable.has(this.name);
    this.fault = faultOf(fact, model) ?? cohorts.fault(fact.spec.cohortName);
  }

  get admits(): boolean {
    return this.activity.status && !this.fault;
  }

  hold(draft: Draft, usage: Usage): void {
    this.holders.push({ draft, queue: this, usage });
    this.charge(usage);
  }
}

/** All quota trees of a scope. */
export interface Forest {
  queues: ReadonlyMap<string, Queue>;
  cohorts: Cohorts;
}

export function plantForest(model: Model): Forest {
  const cohorts = new Cohorts(model.cohorts);
  const queues = new Map([...model.clusterQueues.facts].map(([name, fact]) => [name, new Queue(fact, cohorts, model)]));
  for (const node of [...cohorts.nodes.values(), ...queues.values()]) {
    if (!node.parent) node.poolQuota();
  }
  return { queues, cohorts };
}

function faultOf(fact: ClusterQueue, model: Model): string | undefined {
  const { name } = fact.metadata;
  if (model.clusterQueues.unreadable.has(name)) return cannotRead("ClusterQueue", name);
  const feature = unsupportedByQueue(fact, model);
  return feature && needsUnsupported(`ClusterQueue ${name}`, feature);
}
