import type { Fact, View, Watch } from "#contract/engine.ts";
import { compareText } from "#util/json.ts";
import { integrations } from "../jobs/integrations.ts";
import { openStarts, type UnheldUsage } from "../jobs/unreserved.ts";
import { podCharges } from "../jobs/pods.ts";
import type { Model } from "../model.ts";
import type { QuotaTrees } from "../queues/queue.ts";
import { schedule } from "../scheduling/scheduler.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { Kin } from "./owner-index.ts";
import { prepare } from "./prepare.ts";
import { Rosters } from "./rosters.ts";
import { type Amendments, amend, canFollow, type Terms } from "./model-changes.ts";

/**
 * The Workloads of one scope, carried from one decision to the next so that each costs what changed. A DesiredWorkload stands for
 * as long as no decision edits it and nothing that it rests on changes, and a quota tree is scheduled only when one of
 * its rosters has changed. An empty docket decides the same, only more slowly.
 */
export class Docket {
  readonly #clock = { now: 0 };
  readonly #kin = new Kin();
  readonly #rosters = new Rosters();
  #terms: Terms | undefined;
  /** The names of whatever the last decision left unfinished. */
  #unfinished: readonly string[] = [];
  #strays: readonly UnheldUsage[] = [];

  get workloads(): DesiredWorkload[] {
    return this.#rosters.workloads;
  }

  suits(model: Model): boolean {
    return !this.#terms || canFollow(this.#terms.model, model);
  }

  /** Takes every Workload's DesiredWorkload as far as one decision does. The docket must suit the model. */
  simulateDecision(view: View, model: Model) {
    const { trees, amendments } = amend(this.#terms, model);
    const terms = { model, trees };
    const unsettled = unsettledIn(view, model);
    const { gone, names } = this.#kin.update(view, model.api.watches.workloads);
    const stale = this.#kin.reach(names.concat(this.#unfinished, unsettled, this.#outdated(amendments, model.now)));

    this.#clock.now = model.now;
    const { members, jobs, strays } = prepare(narrowed(view, stale), terms, this.#clock);
    const changed = this.#rosters.update(gone, members, trees);
    for (const { clusterQueue } of [...this.#strays, ...strays]) changed.add(clusterQueue);
    const stirred = trees === this.#terms?.trees ? [...changed] : [...trees.queues.keys()];
    this.#seat(stirred, strays, trees);
    const { lines, claimed } = this.#schedule(stirred, terms);

    const outcomes = [...this.#rosters.byQueue.values()].map((roster) => roster.outcome(model));
    const edited = outcomes.flatMap((outcome) => outcome.edited).sort((a, b) => compareText(a.key, b.key));
    this.#terms = terms;
    this.#strays = strays;
    this.#unfinished = [...unsettled, ...jobs.busy, ...edited.map(({ subject }) => subject)];
    return { model, trees, jobs, lines, claimed, outcomes, edited };
  }

  /** The subjects whose time has come, or whose namespace or queues have changed. */
  #outdated({ namespaces, localQueues, clusterQueues }: Amendments, now: number): string[] {
    const isOutdated = ({ localQueueKey, wakeAt = Infinity }: DesiredWorkload) =>
      localQueues.has(localQueueKey) || wakeAt <= now;
    const subjects = this.#kin.subjectsIn(namespaces);
    for (const [name, roster] of this.#rosters.byQueue) {
      const isAmended = clusterQueues.has(name);
      if (!isAmended && localQueues.size === 0 && !roster.isDue(now)) continue;
      for (const { desired } of roster.members) if (isAmended || isOutdated(desired)) subjects.push(desired.subject);
    }
    return subjects;
  }

  #seat(queueNames: readonly string[], strays: readonly UnheldUsage[], { queues }: QuotaTrees): void {
    for (const name of queueNames) {
      const besides = strays.flatMap(({ clusterQueue, usage }) => (clusterQueue === name ? [usage] : []));
      queues.get(name)?.seat(this.#rosters.byQueue.get(name)?.holding ?? [], besides);
    }
  }

  /** In the trees of these queues. */
  #schedule(queueNames: readonly string[], { model, trees: { queues } }: Terms) {
    const { byQueue } = this.#rosters;
    const { enable, blockAdmission } = model.settings.waitForPodsReady;
    // Any Workload whose pods are not ready then holds up those of every tree.
    const areTreesJoined = enable && blockAdmission;
    const roots = new Set(queueNames.map((name) => queues.get(name)?.root));
    const pending = [...queues.values()]
      .filter(({ root }) => areTreesJoined || roots.has(root))
      .map((queue) => [queue, byQueue.get(queue.name)?.entries ?? []] as const);
    const hasUnready = [...byQueue.values()].some((roster) => roster.hasUnready);

    const { lines, claimed } = schedule(new Map(pending), model, hasUnready);
    for (const { queue, hasNews } of lines) if (hasNews) byQueue.get(queue.name)?.reopen();
    for (const desired of claimed) this.#rosters.of(desired)?.reopen();
    return { lines, claimed };
  }
}

/** The subjects that can fare differently though their facts stay the same. */
function unsettledIn(view: View, { api }: Model): string[] {
  const { workloads } = api.watches;
  const subjects = ({ resource }: Watch, keys: Iterable<string>) => [...keys].map((key) => `${resource.kind}/${key}`);
  const inDoubt = (watch: Watch) => subjects(watch, [...view.unreadable(watch), ...view.claims(watch).keys()]);
  const charged = [...openStarts(view), ...podCharges(view)].map(({ workload }) => workload);
  const watches = [workloads, ...integrations.map(({ watch }) => watch)];
  return [...watches.flatMap(inDoubt), ...subjects(workloads, charged), ...view.retried()];
}

function narrowed(view: View, facts: ReadonlyMap<Watch, readonly Fact[]>): View {
  return {
    ...view,
    all: <F extends Fact>(watch: Watch<F>) => (facts.get(watch) as readonly F[] | undefined) ?? view.all(watch),
  };
}
