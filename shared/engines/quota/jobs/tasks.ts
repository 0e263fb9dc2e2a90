import type { Task, View } from "#engine";
import { describeObject, objectKey } from "#kube/object.ts";
import { forgetOthers } from "#toolkit/tasks.ts";
import type { Model } from "../model.ts";
import { MANAGER } from "../names.ts";
import { withoutFinalizer } from "../queues/finalizers.ts";
import type { Draft, Wait } from "../workloads/draft.ts";
import { finish, OWNER_NOT_FOUND } from "../workloads/transitions.ts";
import { statusWrite } from "../workloads/write.ts";
import { Client } from "./client.ts";
import { jobEvent } from "./events.ts";
import { newWorkload, ownedBy, podSetsOf, workloadNameOf } from "./manifest.ts";
import { executionLimitOf, isStopping } from "./marks.ts";
import type { Pairing } from "./pairing.ts";
import type { Priority } from "./priority.ts";
import { type LiveStep, nextStep } from "./steps.ts";
import { stopWrite } from "./stop.ts";

const OUT_OF_SYNC = { reason: "OutOfSync", message: "The prebuilt workload is out of sync with its user job" };
const STOP_WRITES = 3;

interface Context {
  client: Client;
  pairing: Pairing;
  model: Model;
  why: string;
}

/** Events of different kinds arrive in any order, so the step is taken only if the cluster itself calls for it too. */
export function taskFor(known: Pairing, { kind, why }: LiveStep, model: Model): Task {
  return {
    key: `${describeObject(known.adapter.watch.resource, known.owner)}/${known.owner.uid}`,
    reason: kind === "stop" ? `Stop it: ${why}` : why,
    async run(io) {
      const client = new Client(io, model);
      const pairing = await client.reread(known);
      const step = nextStep(pairing, model);
      if ("why" in step && step.kind === kind) await take(step, { client, pairing, model, why: step.why });
      return {};
    },
  };
}

/** These tasks keep no memo, but one that was only observed leaves its wish behind. */
export function forgetOtherSteps(tasks: readonly Task[], view: View): Task[] {
  const keys = tasks.map(({ key }) => key);
  return forgetOthers(view, keys, "Forget a step that is no longer needed");
}

function take(step: LiveStep, context: Context): Promise<void> {
  switch (step.kind) {
    case "stop":
      return stop(context, step.draft);
    case "create":
      return create(context, step.priority);
    case "adopt":
      return adopt(context, step.draft);
    case "rewrite":
      return rewrite(context, step.draft);
    case "delete":
      return remove(context, step.draft);
    case "giveUp":
      return end(context, step.draft, OUT_OF_SYNC);
    case "orphan":
      return end(context, step.draft, OWNER_NOT_FOUND);
  }
}

async function stop({ client, pairing, why }: Context, draft: Draft | undefined): Promise<void> {
  const originals = draft ? client.wholeWorkload(draft).spec.podSets : [];
  let job = client.wholeJob(pairing);
  for (let count = 0; count < STOP_WRITES; count++) {
    await client.write(stopWrite(pairing, job, originals, why));
    job = client.wholeJob(pairing);
    if (!isStopping(job)) return;
  }
}

function create({ client, pairing, model }: Context, priority: Priority): Promise<void> {
  const { adapter, owner } = pairing;
  const target = { namespace: owner.namespace, name: workloadNameOf(pairing) };
  return client.write({
    verb: "create",
    resource: model.dialect.watches.workloads.resource,
    target,
    manager: MANAGER,
    body: newWorkload(pairing, client.wholeJob(pairing), priority),
    reason: `Create it for ${describeObject(adapter.watch.resource, owner)}`,
    events: [jobEvent(pairing, "CreatedWorkload", `Created Workload: ${objectKey(target)}`)],
  });
}

function adopt(context: Context, draft: Draft): Promise<void> {
  const { client, pairing } = context;
  const { ownerReferences } = client.wholeWorkload(draft).metadata;
  const metadata = ownedBy(pairing, ownerReferences, draft.workload.metadata.finalizers);
  return client.write({ ...onWorkload(context, draft), verb: "merge", body: { metadata } });
}

function rewrite(context: Context, draft: Draft): Promise<void> {
  const { client, pairing } = context;
  const job = client.wholeJob(pairing);
  const spec = { podSets: podSetsOf(pairing.adapter, job), maximumExecutionTimeSeconds: executionLimitOf(job) ?? null };
  const events = [jobEvent(pairing, "UpdatedWorkload", `Updated Workload: ${draft.key}`)];
  return client.write({ ...onWorkload(context, draft), verb: "merge", body: { spec }, events });
}

function remove(context: Context, draft: Draft): Promise<void> {
  const events = [jobEvent(context.pairing, "DeletedWorkload", `Deleted Workload: ${draft.key}`)];
  return context.client.write({ ...onWorkload(context, draft), verb: "delete", events });
}

/** A finished Workload loses its finalizer in the next pass. One that is being deleted need not be finished first. */
function end(context: Context, draft: Draft, outcome: Wait): Promise<void> {
  const { metadata } = draft.workload;
  if (metadata.deletionTimestamp) {
    return context.client.write({ ...onWorkload(context, draft), verb: "merge", body: withoutFinalizer(metadata) });
  }
  finish(draft, outcome);
  return context.client.write({ ...statusWrite(draft), spends: undefined });
}

function onWorkload({ model, why }: Context, { workload }: Draft) {
  const { resource } = model.dialect.watches.workloads;
  return { resource, target: workload.metadata, manager: MANAGER, reason: why };
}
