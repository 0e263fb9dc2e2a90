import { isClaim, type Decision, type View, type Write } from "#contract/engine.ts";
import { groupBy } from "#util/group-by.ts";
import { describeObject } from "#kube/object.ts";
import { earliest } from "#toolkit/timing.ts";
import { isQueueDecision, workloadDecision } from "./observing.ts";
import { Docket } from "./cache/scheduler-cache.ts";
import { clearUnusedProgress } from "./jobs/tasks.ts";
import { readModel } from "./model.ts";
import { guardListed, guardQueues, releaseForDeletedDefinitions } from "./queues/finalizers.ts";
import { reportQueues } from "./queues/status.ts";
import { StatsByQueue } from "./queues/stats.ts";
import type { Settings } from "./settings.ts";
import { defaultsOf } from "./webhooks/mutate.ts";
import { workloadWrite } from "./workloads/write.ts";

/** A scope's settings keep their identity for as long as it is warm. */
const dockets = new WeakMap<Settings, Docket>();

export function decide(view: View<Settings>): Decision {
  const { model, trees, jobs, claimed, edited, outcomes } = deliberateAgain(view);
  const statsByQueue = StatsByQueue.sum(outcomes.map((outcome) => outcome.statsByQueue));
  const queues = [guardQueues(model, trees), reportQueues(model, trees, statsByQueue), guardListed(model)];
  const queueWrites = queues.flatMap((changes) => changes.writes);
  const writeFor = view.isObserving ? workloadDecision : workloadWrite;
  const writes = [
    ...jobs.starts(),
    // The scheduler's claims keep the order in which it made them.
    ...[...new Set([...claimed, ...edited])].flatMap((desired) => writeFor(desired) ?? []),
    ...firstForEachObject(
      view.isObserving ? queueWrites.filter((write) => isQueueDecision(write, model)) : queueWrites,
    ),
  ];
  const releases = releaseForDeletedDefinitions(view);
  return {
    writes: mostUrgentFirst(releases.length > 0 ? firstForEachObject([...releases, ...writes]) : writes).map(
      model.api.encode,
    ),
    tasks: [...jobs.tasks, ...clearUnusedProgress(jobs.taskKeys, view)],
    notes: jobs.notes.concat(...[...outcomes, ...queues].map(({ notes }) => notes)),
    summary: defaultsOf(model),
    wakeAt: earliest(outcomes.map(({ wakeAt }) => wakeAt)),
  };
}

/** One decision from nothing, whose DesiredWorkloads are the caller's to keep. */
export function simulateDecision(view: View<Settings>) {
  const docket = new Docket();
  return { ...docket.simulateDecision(view, readModel(view)), workloads: docket.workloads };
}

function deliberateAgain(view: View<Settings>) {
  const model = readModel(view);
  const kept = dockets.get(view.settings);
  const docket = kept?.suits(model) ? kept : new Docket();
  // A decision that throws leaves no half-changed docket behind.
  dockets.delete(view.settings);
  const deliberation = docket.simulateDecision(view, model);
  dockets.set(view.settings, docket);
  return deliberation;
}

function firstForEachObject(writes: readonly Write[]): Write[] {
  const seen = new Set<string>();
  return writes.filter(({ resource, target }) => {
    const object = describeObject(resource, target);
    return !seen.has(object) && seen.add(object);
  });
}

/** Claims, and then the rest with namespaces taking turns, since the runtime sends only the first few hundred. */
function mostUrgentFirst(writes: readonly Write[]): Write[] {
  const byNamespace = groupBy(
    writes.filter((write) => !isClaim(write)),
    ({ target }) => target.namespace,
  );
  const ranked = [...byNamespace.values()].flatMap((own) => own.map((write, turn) => ({ write, turn })));
  return [...writes.filter(isClaim), ...ranked.sort((a, b) => a.turn - b.turn).map(({ write }) => write)];
}
