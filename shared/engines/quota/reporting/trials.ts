import type { Fact, View, Watch } from "#contract/engine.ts";
import { findCondition } from "#kube/conditions.ts";
import { groupBy } from "#util/group-by.ts";
import { simulateDecision } from "../decide.ts";
import type { Workload } from "../facts/workload.ts";
import { integrations } from "../jobs/integrations.ts";
import type { Settings } from "../settings.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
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
  desired: DesiredWorkload;
  /** How many Workloads were preempted for it. */
  victims: number;
}

/** Runs the engine on changed views until it comes to rest, to see what becomes of one Workload. */
export class Trials {
  /** Whether a trial was given up for its cost. */
  isCutShort = false;
  readonly #analysis: Analysis;
  readonly #target: DesiredWorkload;
  /** The unfinished Workloads, with open claims taken as landed. */
  readonly #landed: readonly DesiredWorkload[];
  /** Each stands for others that are left out. They fail if it does, so a trial holds only while it fails. */
  readonly #proxies: ReadonlySet<string>;
  #budget = BUDGET;
  #trials = 0;
  #lastSize = 0;

  constructor(analysis: Analysis, target: DesiredWorkload) {
    this.#analysis = analysis;
    this.#target = target;
    const { omitted, proxies } = thinOut(analysis, target);
    const takesPart = (desired: DesiredWorkload) =>
      !omitted.has(desired.key) && !analysis.of(desired).decided.is("Finished");
    this.#landed = readWorkloads(analysis.view, analysis.model).filter(takesPart);
    this.#proxies = proxies;
  }

  /** Whether there is budget to make a remedy smaller, beside finding the others. */
  get mayRefine(): boolean {
    return this.#budget > DECISIONS_SPARED * this.#lastSize && this.#trials < MAX_TRIALS - DECISIONS_SPARED;
  }

  /** Undefined where the budget does not reach, or the engine does not come to rest. */
  run(change: Change): Ending | undefined {
    let facts = this.#workloadsUnder(change);
    let now = change.now ?? this.#analysis.view.now;
    const victims = new Set<string>();
    this.#lastSize =
      facts.length + this.#analysis.model.clusterQueues.facts.size + this.#analysis.model.localQueues.facts.size;
    this.#trials++;

    for (let round = 0; round < MAX_ROUNDS; round++) {
      this.#budget -= this.#lastSize;
      if (this.#budget < 0 || this.#trials > MAX_TRIALS) break;
      const { workloads } = simulateDecision(this.#viewOf(change, facts, now));
      if (workloads.some((one) => this.#proxies.has(one.key) && (one.spends ?? one.awaitsVictims))) break;
      if (!workloads.some(({ spends }) => spends)) {
        const leaving = workloads.filter((desired) => desired.is("Evicted") && desired.is("QuotaReserved"));
        const desired = workloads.find(({ key }) => key === this.#target.key);
        if (leaving.length === 0)
          return desired && { desired, isAdmitted: Boolean(desired.heldAdmission), victims: victims.size };
        for (const one of leaving) if (isPreemptedFor(one, this.#target)) victims.add(one.key);
        for (const one of leaving) release(one);
        now += 1000;
      }
      facts = workloads.map(carriedOut);
    }
    this.isCutShort = true;
    return undefined;
  }

  /** Other trees have no bearing, unless every admission waits for the pods of the last. */
  #workloadsUnder({ edits = [], queue }: Change): Workload[] {
    const analysis = this.#analysis;
    const replacements = new Map(edits.map(([before, after]) => [before, after]));
    const rootOf = (name = "") => analysis.trees.queues.get(name)?.root;
    const root = rootOf(queue ?? analysis.queueNameOf(this.#target));
    const { enable, blockAdmission } = analysis.model.settings.waitForPodsReady;
    const bears = (desired: DesiredWorkload) =>
      (enable && blockAdmission) || desired.key === this.#target.key || rootOf(analysis.queueNameOf(desired)) === root;
    return this.#landed
      .filter(bears)
      .flatMap((desired) =>
        replacements.has(desired.workload) ? replaced([desired.workload], replacements) : carriedOut(desired),
      );
  }

  /** Jobs are left out: a changed Workload would not match its job, which the same change would alter too. */
  #viewOf({ edits = [], added = [] }: Change, facts: readonly Workload[], now: number): View<Settings> {
    const { view, model } = this.#analysis;
    const replacements = new Map(edits.map(([before, after]) => [before, after]));
    const all = (watch: Watch): readonly Fact[] => {
      if (watch === model.api.watches.workloads) return facts;
      if (integrations.some((integration) => integration.watch === watch)) return [];
      return [...replaced(view.all(watch), replacements), ...added.flatMap(([to, fact]) => (to === watch ? fact : []))];
    };
    return { ...view, now, all: all as View["all"], claims: () => new Map(), isBackingOff: () => false };
  }
}

/** The tails of long lines, but for the part of its own that is ahead of the target. */
function thinOut({ lines }: Analysis, target: DesiredWorkload) {
  const [omitted, proxies] = [new Set<string>(), new Set<string>()];
  for (const { entries } of lines) {
    const behind = entries.slice(entries.findIndex(({ desired }) => desired === target) + 1);
    const waiting = behind.filter(
      ({ desired, isStalled }) => !isStalled && !desired.heldAdmission && !desired.awaitsVictims,
    );
    for (const alike of groupBy(waiting, ({ demand }) => demand.schedulingHash).values()) {
      const [proxy, ...tail] = alike.slice(MAX_ALIKE - 1);
      if (proxy && tail.length > 0) proxies.add(proxy.desired.key);
      for (const { desired } of tail) omitted.add(desired.key);
    }
  }
  return { omitted, proxies };
}

/** A replacement is of the kind that it replaces. */
function replaced<F extends Fact>(facts: readonly F[], replacements: ReadonlyMap<Fact, Fact | undefined>): F[] {
  return facts.flatMap((fact) => (replacements.has(fact) ? ((replacements.get(fact) as F | undefined) ?? []) : fact));
}

/** A new reason to wait bears on no later decision, and a fact that stays keeps what is memoised on it. */
function carriedOut(desired: DesiredWorkload): Workload {
  const { workload, status } = desired;
  const awaited = findCondition(workload.status.conditions, "QuotaReserved")?.reason === "WaitingForPreemptedWorkloads";
  const matters = status.admission ?? workload.status.admission ?? desired.spends ?? (awaited || desired.awaitsVictims);
  return matters && status !== workload.status ? { ...workload, status } : workload;
}
