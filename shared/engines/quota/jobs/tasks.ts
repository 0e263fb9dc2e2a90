import type { Task, View } from "#engine";
import { describeObject, objectKey } from "#kube/object.ts";
import { MANAGER } from "../names.ts";
import { withoutFinalizer } from "../queues/finalizers.ts";
import type { Scope } from "../scope.ts";
import type { Draft, Wait } from "../workloads/draft.ts";
import { finish, OWNER_NOT_FOUND } from "../workloads/transitions.ts";
import { statusWrite } from "../workloads/write.ts";
import { jobEvent } from "./events.ts";
import { Live } from "./live.ts";
import { newWorkload, ownedBy, podSetsOf, workloadNameOf } from "./manifest.ts";
import { executionLimitOf, isStopping } from "./marks.ts";
import type { Pairing } from "./pairing.ts";
import type { Priority } from "./priority.ts";
import { type LiveStep, nextStep } from "./steps.ts";
import { stopWrite } from "./stop.ts";

const OUT_OF_SYNC = { reason: "OutOfSync", message: "The prebuilt workload is out of sync with its user job" };
const STOP_WRITES = 3;

interface Errand {
  live: Live;
  pairing: Pairing;
  scope: Scope;
  why: string;
}

/** Events of different kinds arrive in any order, so the step is taken only if the cluster itself calls for it too. */
export function taskFor(known: Pairing, { kind, why }: LiveStep, scope: Scope): Task {
  return {
    key: `${describeObject(known.adapter.watch.resource, known.owner)}/${known.owner.uid}`,
    reason: kind === "stop" ? `Stop it: ${why}` : why,
    async run(io) {
      const live = new Live(io, scope);
      const pairing = await live.reread(known);
      const step = nextStep(pairing, scope);
      if ("why" in step && step.kind === kind) await take(step, { live, pairing, scope, why: step.why });
      return {};
    },
  };
}

/** These tasks keep no memo, but one that was only observed leaves its wish behind. */
export function forgetOthers(tasks: readonly Task[], { memos }: View): Task[] {
  const current = new Set(tasks.map(({ key }) => key));
  const stale = [...memos.keys()].filter((key) => !current.has(key));
  return stale.map((key) => ({ key, reason: "Forget a step that is no longer needed", run: async () => ({}) }));
}

function take(step: LiveStep, errand: Errand): Promise<void> {
  switch (step.kind) {
    case "stop":
      return stop(errand, step.draft);
    case "create":
      return create(errand, step.priority);
    case "adopt":
      return adopt(errand, step.draft);
    case "rewrite":
      return rewrite(errand, step.draft);
    case "delete":
      return remove(errand, step.draft);
    case "giveUp":
      return end(errand, step.draft, OUT_OF_SYNC);
    case "orphan":
      return end(errand, step.draft, OWNER_NOT_FOUND);
  }
}

async function stop({ live, pairing, why }: Errand, draft: Draft | undefined): Promise<void> {
  const originals = draft ? live.wholeWorkload(draft).spec.podSets : [];
  let job = live.wholeJob(pairing);
  for (let count = 0; count < STOP_WRITES; count++) {
    await live.write(stopWrite(pairing, job, originals, why));
    job = live.wholeJob(pairing);
    if (!isStopping(job)) return;
  }
}

function create({ live, pairing, scope }: Errand, priority: Priority): Promise<void> {
  const { adapter, owner } = pairing;
  const target = { namespace: owner.namespace, name: workloadNameOf(pairing) };
  return live.write({
    verb: "create",
    resource: scope.dialect.watches.workloads.resource,
    target,
    manager: MANAGER,
    body: newWorkload(pairing, live.wholeJob(pairing), priority),
    reason: `Create it for ${describeObject(adapter.watch.resource, owner)}`,
    events: [jobEvent(pairing, "CreatedWorkload", `Created Workload: ${objectKey(target)}`)],
  });
}

function adopt(errand: Errand, draft: Draft): Promise<void> {
  const { live, pairing } = errand;
  const { ownerReferences } = live.wholeWorkload(draft).metadata;
  const metadata = ownedBy(pairing, ownerReferences, draft.workload.metadata.finalizers);
  return live.write({ ...onWorkload(errand, draft), verb: "merge", body: { metadata } });
}

function rewrite(errand: Errand, draft: Draft): Promise<void> {
  const { live, pairing } = errand;
  const job = live.wholeJob(pairing);
  const spec = { podSets: podSetsOf(pairing.adapter, job), maximumExecutionTimeSeconds: executionLimitOf(job) ?? null };
  const events = [jobEvent(pairing, "UpdatedWorkload", `Updated Workload: ${draft.key}`)];
  return live.write({ ...onWorkload(errand, draft), verb: "merge", body: { spec }, events });
}

function remove(errand: Errand, draft: Draft): Promise<void> {
  const events = [jobEvent(errand.pairing, "DeletedWorkload", `Deleted Workload: ${draft.key}`)];
  return errand.live.write({ ...onWorkload(errand, draft), verb: "delete", events });
}

/** A finished Workload loses its finalizer in the next pass. One that is being deleted need not be finished first. */
function end(errand: Errand, draft: Draft, outcome: Wait): Promise<void> {
  const { metadata } = draft.workload;
  if (metadata.deletionTimestamp) {
    return errand.live.write({ ...onWorkload(errand, draft), verb: "merge", body: withoutFinalizer(metadata) });
  }
  finish(draft, outcome);
  return errand.live.write({ ...statusWrite(draft), spends: undefined });
}

function onWorkload({ scope, why }: Errand, { workload }: Draft) {
  const { resource } = scope.dialect.watches.workloads;
  return { resource, target: workload.metadata, manager: MANAGER, reason: why };
}
