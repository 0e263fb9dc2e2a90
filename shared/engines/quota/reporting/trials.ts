import type { Fact, View, Watch } from "#contract/engine.ts";
import { findCondition } from "#kube/conditions.ts";
import { groupBy } from "#util/group-by.ts";
import { deliberate } from "../decide.ts";
import type { Workload } from "../facts/workload.ts";
import { adapters } from "../jobs/adapters.ts";
import type { Settings } from "../settings.ts";
import type { Draft } from "../workloads/draft.ts";
import { readWorkloads } from "../workloads/read.ts";
import { release } from "../workloads/transitions.ts";
import { isPreemptedFor } from "./naming.ts";
import type { Analysis } from "./analysis.ts";

/** For all trials of one explanation together, counted in Workloads and queues that are decided on. */
const BUDGET = 200_000;
const MAX_TRIALS = 80;
const MAX_ROUNDS = 16;
/** Of the Workloads in one line that ask for the same, so many take part in a trial. */
const MAX_ALIKE = 20;
/** A success takes two decisions, and a search leaves room for this many others. */
const DECISIONS_SPARED = 2 * 6;

/** A world that differs a little from the real one. */
export interface Change {
  /** A fact with no replacement is gone. */
  edits?: readonly (readonly [before: Fact, after?: Fact])[];
  added?: readonly (readonly [Watch, Fact])[];
  now?: number;
  /** The ClusterQueue that the Workload then asks, if it is another. */
  queue?: string;
}

export interface Ending {
  /** It holds quota once everything has come to rest. */
  isAdmitted: boolean;
  draft: Draft;
  /** How many Workloads were preempted for it. */
  victims: number;
}

/** Runs the engine on changed views until it comes to rest, to see what becomes of one Workload. */
export class Trials {
  /** Whether a trial was given up for its cost. */
  isCutShort = false;
  readonly #analysis: Analysis;
  readonly #target: Draft;
  /** The unfinished Workloads, with open claims taken as landed. */
  readonly #landed: readonly Draft[];
  /** Each stands for others that are left out. They fail if it does, so a trial holds only while it fails. */
  readonly #proxies: ReadonlySet<string>;
  #budget = BUDGET;
  #trials = 0;
  #lastSize = 0;

  constructor(analysis: Analysis, target: Draft) {
    this.#analysis = analysis;
    this.#target = target;
    const { omitted, proxies } = thinOut(analysis, target);
    const takesPart = (draft: Draft) => !omitted.has(draft.key) && !analysis.of(draft).decided.is("Finished");
    this.#landed = readWorkloads(analysis.view, analysis.model).filter(takesPart);
    this.#proxies = proxies;
  }

  /** Whether there is budget to make a remedy smaller, beside finding the others. */
  get mayRefine(): boolean {
    return this.#budget > DECISIONS_SPARED * this.#lastSize && this.#trials < MAX_TRIALS - DECISIONS_SPARED;
  }

  /** Undefined where the budget does not reach, or the engine does not come to rest. */
  run(change: Change): Ending | undefined {
    let workloads = this.#workloadsUnder(change);
    let now = change.now ?? this.#analysis.view.now;
    const victims = new Set<string>();
    this.#lastSize =
      workloads.length + this.#analysis.model.clusterQueues.facts.size + this.#analysis.model.localQueues.facts.size;
    this.#trials++;

    for (let round = 0; round < MAX_ROUNDS; round++) {
      this.#budget -= this.#lastSize;
      if (this.#budget < 0 || this.#trials > MAX_TRIALS) break;
      const { drafts } = deliberate(this.#viewOf(change, workloads, now));
      if (drafts.some((one) => this.#proxies.has(one.key) && (one.spends ?? one.awaitsVictims))) break;
      if (!drafts.some(({ spends }) => spends)) {
        const leaving = drafts.filter((draft) => draft.is("Evicted") && draft.is("QuotaReserved"));
        const draft = drafts.find(({ key }) => key === this.#target.key);
        if (leaving.length === 0)
          return draft && { draft, isAdmitted: Boolean(draft.heldAdmission), victims: victims.size };
        for (const one of leaving) if (isPreemptedFor(one, this.#target)) victims.add(one.key);
        for (const one of leaving) release(one);
        now += 1000;
      }
      workloads = drafts.map(carriedOut);
    }
    this.isCutShort = true;
    return undefined;
  }

  /** Other trees have no bearing, unless every admission waits for the pods of the last. */
  #workloadsUnder({ edits = [], queue }: Change): Workload[] {
    const analysis = this.#analysis;
    const replacements = new Map(edits.map(([before, after]) => [before, after]));
    const rootOf = (name = "") => analysis.forest.queues.get(name)?.root;
    const root = rootOf(queue ?? analysis.queueNameOf(this.#target));
    const { enable, blockAdmission } = analysis.model.settings.waitForPodsReady;
    const bears = (draft: Draft) =>
      (enable && blockAdmission) || draft.key === this.#target.key || rootOf(analysis.queueNameOf(draft)) === root;
    return this.#landed
      .filter(bears)
      .flatMap((draft) =>
        replacements.has(draft.workload) ? replaced([draft.workload], replacements) : carriedOut(draft),
      );
  }

  /** Jobs are left out: a changed Workload would not match its job, which the same change would alter too. */
  #viewOf({ edits = [], added = [] }: Change, workloads: readonly Workload[], now: number): View<Settings> {
    const { view, model } = this.#analysis;
    const replacements = new Map(edits.map(([before, after]) => [before, after]));
    const all = (watch: Watch): readonly Fact[] => {
      if (watch === model.dialect.watches.workloads) return workloads;
      if (adapters.some((adapter) => adapter.watch === watch)) return [];
      return [...replaced(view.all(watch), replacements), ...added.flatMap(([to, fact]) => (to === watch ? fact : []))];
    };
    return { ...view, now, all: all as View["all"], claims: () => new Map(), isBackingOff: () => false };
  }
}

/** The tails of long lines, but for the part of its own that is ahead of the target. */
function thinOut({ lines }: Analysis, target: Draft) {
  const [omitted, proxies] = [new Set<string>(), new Set<string>()];
  for (const { entries } of lines) {
    const behind = entries.slice(entries.findIndex(({ draft }) => draft === target) + 1);
    const waiting = behind.filter(({ draft, isStalled }) => !isStalled && !draft.heldAdmission && !draft.awaitsVictims);
    for (const alike of groupBy(waiting, ({ demand }) => demand.shape).values()) {
      const [proxy, ...tail] = alike.slice(MAX_ALIKE - 1);
      if (proxy && tail.length > 0) proxies.add(proxy.draft.key);
      for (const { draft } of tail) omitted.add(draft.key);
    }
  }
  return { omitted, proxies };
}

/** A replacement is of the kind that it replaces. */
function replaced<F extends Fact>(facts: readonly F[], replacements: ReadonlyMap<Fact, Fact | undefined>): F[] {
  return facts.flatMap((fact) => (replacements.has(fact) ? ((replacements.get(fact) as F | undefined) ?? []) : fact));
}

/** A new reason to wait bears on no later decision, and a fact that stays keeps what is memoised on it. */
function carriedOut(draft: Draft): Workload {
  const { workload, status } = draft;
  const awaited = findCondition(workload.status.conditions, "QuotaReserved")?.reason === "WaitingForPreemptedWorkloads";
  const matters = status.admission ?? workload.status.admission ?? draft.spends ?? (awaited || draft.awaitsVictims);
  return matters && status !== workload.status ? { ...workload, status } : workload;
}
