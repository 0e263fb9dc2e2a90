import type { Note } from "#contract/engine.ts";
import type { StatusView } from "#contract/reporting.ts";
import { simulateDecision } from "../decide.ts";
import { integrations } from "../jobs/integrations.ts";
import { type JobInfo, jobInfosOf } from "../jobs/job-info.ts";
import type { PodCharge } from "../jobs/charges.ts";
import type { Model } from "../model.ts";
import type { QuotaTrees } from "../queues/queue.ts";
import type { PendingQueue } from "../scheduling/pending-queue.ts";
import type { Settings } from "../settings.ts";
import { DesiredWorkload } from "../workloads/desired.ts";

/** One Workload as the cluster shows it, and as a decision made now leaves it. In observe mode the two can differ for long. */
export interface AnalyzedWorkload {
  observed: DesiredWorkload;
  decided: DesiredWorkload;
  /** Set if it is in a pending queue. The first position is 1. */
  place?: { pendingQueue: PendingQueue; position: number };
}

/** The result of a decision that is made only for `status` and `explain`, and whose writes are not sent. */
export class Analysis {
  readonly view: StatusView<Settings>;
  readonly model: Model;
  /** Charged with what is held, and with what the decision admits. */
  readonly trees: QuotaTrees;
  readonly pendingQueues: readonly PendingQueue[];
  readonly jobNotes: readonly Note[];
  readonly orphanedPods: readonly PodCharge[];
  /** In key order. */
  readonly all: readonly AnalyzedWorkload[];
  readonly #byKey: ReadonlyMap<string, AnalyzedWorkload>;

  constructor(view: StatusView<Settings>) {
    const { model, trees, workloads, pendingQueues, jobs } = simulateDecision(view);
    this.view = view;
    this.model = model;
    this.trees = trees;
    this.pendingQueues = pendingQueues;
    this.jobNotes = jobs.notes;
    this.orphanedPods = jobs.orphanedPods;
    this.all = workloads.map((decided) => ({ observed: new DesiredWorkload(decided.workload, model), decided }));
    for (const { observed, decided } of this.all) observed.job = decided.job;
    this.#byKey = new Map(this.all.map((one) => [one.observed.key, one]));
    for (const pendingQueue of pendingQueues) {
      for (const [index, { desired }] of pendingQueue.entries.entries())
        this.of(desired).place = { pendingQueue, position: index + 1 };
    }
  }

  find(key: string): AnalyzedWorkload | undefined {
    return this.#byKey.get(key);
  }

  of(desired: DesiredWorkload): AnalyzedWorkload {
    return this.find(desired.key) ?? { observed: desired, decided: desired };
  }

  /** Every queued job, with its Workloads as the cluster shows them. */
  jobs(): JobInfo[] {
    const workloads = new Map(this.all.map(({ observed }) => [observed.key, observed]));
    return integrations.flatMap((integration) =>
      jobInfosOf(integration, this.view.all(integration.watch), workloads, this.model),
    );
  }

  /** The ClusterQueue that it holds quota in, or else the one that it is submitted to. */
  queueNameOf(desired: DesiredWorkload): string | undefined {
    return (
      desired.status.admission?.clusterQueue ??
      this.model.localQueues.facts.get(desired.localQueueKey)?.spec.clusterQueue
    );
  }
}
