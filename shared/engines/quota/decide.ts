import type { Plan, View, Write } from "#engine";
import { describeObject } from "#kube/object.ts";
import { earliest } from "#toolkit/timing.ts";
import { byDistrict } from "./districts.ts";
import { chargeOpenStarts } from "./jobs/open-starts.ts";
import { JobRound } from "./jobs/round.ts";
import { forgetOtherSteps } from "./jobs/tasks.ts";
import { readModel } from "./model.ts";
import { guardListed, guardQueues } from "./queues/finalizers.ts";
import { plantForest } from "./queues/queue.ts";
import { reportQueues } from "./queues/status.ts";
import { schedule } from "./scheduling/schedule.ts";
import type { Settings } from "./settings.ts";
import { defaultsOf } from "./webhooks/defaults.ts";
import { chargeOf } from "./workloads/charge.ts";
import type { Draft } from "./workloads/draft.ts";
import { tend } from "./workloads/life-cycle.ts";
import { readWorkloads } from "./workloads/read.ts";
import { workloadNote, workloadWrite } from "./workloads/write.ts";

export function decide(view: View<Settings>): Plan {
  const model = readModel(view);
  const plans = byDistrict(view, model, decideDistrict);
  const guards = guardListed(model);
  const tasks = plans.flatMap((plan) => plan.tasks);
  return {
    // By turns, since the runtime sends only the first few hundred.
    writes: [...byTurns(plans.map(({ writes }) => writes)), ...guards.writes.map(model.dialect.encode)],
    tasks: [...tasks, ...forgetOtherSteps(tasks, view)],
    notes: guards.notes.concat(...plans.map(({ notes }) => notes)),
    summary: defaultsOf(model),
    wakeAt: earliest(plans.map(({ wakeAt }) => wakeAt)),
  };
}

export function decideDistrict(view: View<Settings>): Plan {
  const { model, forest, drafts, jobs, claimed } = deliberate(view);
  const finalizers = guardQueues(model, forest);
  const statuses = reportQueues(model, forest, drafts);
  const queueWrites = firstForEachObject([...finalizers.writes, ...statuses.writes]);
  return {
    writes: [...jobs.starts(), ...workloadWrites(drafts, claimed), ...queueWrites].map(model.dialect.encode),
    tasks: jobs.tasks,
    notes: [
      ...drafts.flatMap((draft) => workloadNote(draft) ?? []),
      ...jobs.notes,
      ...finalizers.notes,
      ...statuses.notes,
    ],
    wakeAt: earliest(drafts.map(({ wakeAt }) => wakeAt)),
  };
}

/** Takes every Workload's draft as far as one decision does. */
export function deliberate(view: View<Settings>) {
  const model = readModel(view);
  const forest = plantForest(model);
  const drafts = readWorkloads(view, model);

  // Settled before any draft is edited: what this plan frees counts only once it is seen.
  const holding = drafts.filter((draft) => draft.heldAdmission);
  const unreserved = drafts.filter((draft) => !draft.lock && !draft.is("QuotaReserved"));
  for (const draft of holding) forest.queues.get(draft.heldAdmission?.clusterQueue ?? "")?.hold(draft, chargeOf(draft));
  chargeOpenStarts(view, holding, forest);

  // Jobs go first, so that no deadline is enforced on a Workload whose job is ready or done.
  const jobs = new JobRound(view, model, drafts);
  for (const draft of drafts) if (!draft.lock && !draft.spends) tend(draft, model, forest);
  const pending = unreserved.filter((draft) => !draft.is("Finished"));
  return { model, forest, drafts, jobs, ...schedule({ pending, holding }, view, model, forest) };
}

/** Claims come first, and the scheduler's in the order in which it made them. */
function workloadWrites(drafts: readonly Draft[], claimed: readonly Draft[]): Write[] {
  const claims = new Set([...claimed, ...drafts.filter(({ spends }) => spends)]);
  return [...claims, ...drafts.filter(({ spends }) => !spends)].flatMap((draft) => workloadWrite(draft) ?? []);
}

function firstForEachObject(writes: readonly Write[]): Write[] {
  const seen = new Set<string>();
  return writes.filter(({ resource, target }) => {
    const object = describeObject(resource, target);
    return !seen.has(object) && seen.add(object);
  });
}

function byTurns(lists: readonly Write[][]): Write[] {
  const ranked = lists.flatMap((writes) => writes.map((write, turn) => ({ write, turn })));
  return ranked.sort((a, b) => a.turn - b.turn).map(({ write }) => write);
}
