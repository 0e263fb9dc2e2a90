import type { Note } from "#contract/engine.ts";
import type { StatusView } from "#contract/reporting.ts";
import { deliberate } from "../decide.ts";
import { adapters } from "../jobs/adapters.ts";
import { type Pairing, pair } from "../jobs/pairing.ts";
import type { PodCharge } from "../jobs/pods.ts";
import type { Model } from "../model.ts";
import type { Forest } from "../queues/queue.ts";
import type { Line } from "../scheduling/line.ts";
import type { Settings } from "../settings.ts";
import { Draft } from "../workloads/draft.ts";

/** One Workload as the cluster shows it, and as a decision made now leaves it. While observing, the two stay apart. */
export interface Case {
  seen: Draft;
  decided: Draft;
  /** Where it has a place in a line. The first is at 1. */
  place?: { line: Line; position: number };
}

/** One decision, made only to be looked at. */
export class Analysis {
  readonly view: StatusView<Settings>;
  readonly model: Model;
  /** Charged with what is held, and with what the decision admits. */
  readonly forest: Forest;
  readonly lines: readonly Line[];
  readonly jobNotes: readonly Note[];
  readonly leftPods: readonly PodCharge[];
  /** In key order. */
  readonly all: readonly Case[];
  readonly #byKey: ReadonlyMap<string, Case>;

  constructor(view: StatusView<Settings>) {
    const { model, forest, drafts, lines, jobs } = deliberate(view);
    this.view = view;
    this.model = model;
    this.forest = forest;
    this.lines = lines;
    this.jobNotes = jobs.notes;
    this.leftPods = jobs.leftPods;
    this.all = drafts.map((decided) => ({ seen: new Draft(decided.workload, model), decided }));
    for (const { seen, decided } of this.all) seen.job = decided.job;
    this.#byKey = new Map(this.all.map((one) => [one.seen.key, one]));
    for (const line of lines) {
      for (const [index, { draft }] of line.entries.entries()) this.of(draft).place = { line, position: index + 1 };
    }
  }

  find(key: string): Case | undefined {
    return this.#byKey.get(key);
  }

  of(draft: Draft): Case {
    return this.find(draft.key) ?? { seen: draft, decided: draft };
  }

  /** Every queued job, with its Workloads as the cluster shows them. */
  pairings(): Pairing[] {
    const drafts = new Map(this.all.map(({ seen }) => [seen.key, seen]));
    return adapters.flatMap((adapter) => pair(adapter, this.view.all(adapter.watch), drafts, this.model));
  }

  /** The ClusterQueue that it holds quota in, or else the one that it asks. */
  queueNameOf(draft: Draft): string | undefined {
    return (
      draft.status.admission?.clusterQueue ?? this.model.localQueues.facts.get(draft.localQueueKey)?.spec.clusterQueue
    );
  }
}
