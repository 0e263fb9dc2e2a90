import type { Note } from "#contract/engine.ts";
import type { StatusView } from "#contract/reporting.ts";
import { simulateDecision } from "../decide.ts";
import { integrations } from "../jobs/integrations.ts";
import { jobInfosOf, type JobInfo } from "../jobs/job-info.ts";
import type { PodCharge } from "../jobs/pods.ts";
import type { Model } from "../model.ts";
import type { QuotaTrees } from "../queues/queue.ts";
import type { PendingQueue } from "../scheduling/pending-queue.ts";
import type { Settings } from "../settings.ts";
import { DesiredWorkload } from "../workloads/desired.ts";

/** One Workload as the cluster shows it, and as a decision made now leaves it. While observing, the two stay apart. */
export interface Case {
  seen: DesiredWorkload;
  decided: DesiredWorkload;
  /** Where it has a place in a line. The first is at 1. */
  place?: { line: PendingQueue; position: number };
}

/** One decision, made only to be looked at. */
export class Analysis {
  readonly view: StatusView<Settings>;
  readonly model: Model;
  /** Charged with what is held, and with what the decision admits. */
  readonly trees: QuotaTrees;
  readonly lines: readonly PendingQueue[];
  readonly jobNotes: readonly Note[];
  readonly orphanedPods: readonly PodCharge[];
  /** In key order. */
  readonly all: readonly Case[];
  readonly #byKey: ReadonlyMap<string, Case>;

  constructor(view: StatusView<Settings>) {
    const { model, trees, workloads, lines, jobs } = simulateDecision(view);
    this.view = view;
    this.model = model;
    this.trees = trees;
    this.lines = lines;
    this.jobNotes = jobs.notes;
    this.orphanedPods = jobs.orphanedPods;
    this.all = workloads.map((decided) => ({ seen: new DesiredWorkload(decided.workload, model), decided }));
    for (const { seen, decided } of this.all) seen.job = decided.job;
    this.#byKey = new Map(this.all.map((one) => [one.seen.key, one]));
    for (const line of lines) {
      for (const [index, { desired }] of line.entries.entries()) this.of(desired).place = { line, position: index + 1 };
    }
  }

  find(key: string): Case | undefined {
    return this.#byKey.get(key);
  }

  of(desired: DesiredWorkload): Case {
    return this.find(desired.key) ?? { seen: desired, decided: desired };
  }

  /** Every queued job, with its Workloads as the cluster shows them. */
  jobs(): JobInfo[] {
    const workloads = new Map(this.all.map(({ seen }) => [seen.key, seen]));
    return integrations.flatMap((integration) =>
      jobInfosOf(integration, this.view.all(integration.watch), workloads, this.model),
    );
  }

  /** The ClusterQueue that it holds quota in, or else the one that it asks. */
  queueNameOf(desired: DesiredWorkload): string | undefined {
    return (
      desired.status.admission?.clusterQueue ??
      this.model.localQueues.facts.get(desired.localQueueKey)?.spec.clusterQueue
    );
  }
}
