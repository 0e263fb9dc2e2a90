import { intent, type Row, type Standing } from "#contract/reporting.ts";
import { objectKey } from "#kube/object.ts";
import { tidyTime } from "#util/time.ts";
import { sentence } from "#util/words.ts";
import type { Job } from "../facts/job.ts";
import { integrations } from "../jobs/integrations.ts";
import type { JobInfo } from "../jobs/job-info.ts";
import { startWrite } from "../jobs/start-stop.ts";
import { nextStep, type Step } from "../jobs/steps.ts";
import type { Case, Analysis } from "./analysis.ts";
import { workloadRow } from "./workload-rows.ts";

const ACTIONS: Record<Exclude<Step["kind"], "wait" | "hold">, string> = {
  create: "create its Workload",
  adopt: "adopt its prebuilt Workload",
  rewrite: "rewrite its Workload to match it",
  start: "start it",
  stop: "suspend it",
  release: "release its quota",
  finish: "finish its Workload",
  delete: "delete a Workload that it does not match",
  finishOutOfSync: "end its prebuilt Workload, which does not match it",
  fail: "finish its Workload",
  orphan: "end its Workload",
  removeFinalizer: "let go of its old Workload",
};

/** Only the jobs that are queued have rows. */
export function jobRows(analysis: Analysis): Row[] {
  const unreadable = new Map(
    integrations.map((integration) => [integration, analysis.view.unreadable(integration.watch)]),
  );
  return analysis.jobs().flatMap((info) => {
    const isUnreadable = unreadable.get(info.integration)?.has(objectKey(info.owner)) === true;
    return info.job ? readJob(info, info.job, analysis, isUnreadable).row : [];
  });
}

/** A job's row, and the Workload that speaks for it. */
export function readJob(info: JobInfo, job: Job, analysis: Analysis, isUnreadable: boolean): { row: Row; own?: Case } {
  const step = nextStep(info, analysis.model);
  const desired = ("desired" in step ? step.desired : undefined) ?? info.workloads[0];
  const own = desired && analysis.of(desired);
  const workload = own && workloadRow(own, analysis);
  const { namespace, name } = job.metadata;
  const standing: Standing = isUnreadable
    ? { state: "Unreadable", health: "failing", message: "Its latest version cannot be read, so it is left as it is." }
    : (endOf(job, workload) ?? startOf(info, step, analysis) ?? standingOf(job, step, workload, analysis));
  const { kind } = info.integration.watch.resource;
  const { parent, position } = workload ?? {};
  const hasFailed = standing.state === "Failed" || undefined;
  return { row: { kind, namespace, name, ...standing, parent, position, hasFailed }, own };
}

/** A failed job is settled too, or it would hold up every wait for a whole namespace until it is deleted. */
function endOf({ metadata, outcome }: Job, workload: Row | undefined): Standing | undefined {
  if (metadata.deletionTimestamp) {
    const since = tidyTime(metadata.deletionTimestamp);
    if (workload?.state !== "Releasing")
      return { state: "Deleting", health: "moving", message: "It is being deleted.", since };
    return { state: "Deleting", health: workload.health, message: workload.message, since };
  }
  const since = workload?.state === "Finished" ? workload.since : undefined;
  return (
    outcome && { state: outcome.reason, health: "settled", message: sentence(outcome.message || "It has ended"), since }
  );
}

function startOf(info: JobInfo, step: Step, { model }: Analysis): Standing | undefined {
  const start = step.kind === "start" && info.job && startWrite(info, info.job, step.desired, model);
  if (!start || "write" in start) return undefined;
  const cause = "conflict" in start ? start.conflict : `ResourceFlavor ${start.missingFlavor} does not exist`;
  return { state: "Suspended", health: "failing", message: sentence(`It is admitted, and cannot start: ${cause}`) };
}

function standingOf(job: Job, step: Step, workload: Row | undefined, { view }: Analysis): Standing {
  const state = job.isSuspended ? "Suspended" : "Running";
  if (step.kind === "hold") return { state, health: "waiting", message: sentence(step.message) };
  if (step.kind !== "wait") {
    const action =
      step.kind === "stop" && workload?.state !== "Evicted" ? `suspend it (${step.why})` : ACTIONS[step.kind];
    return { state, health: "moving", message: intent(view, action) };
  }
  if (step.note || !workload) {
    const { reason = "", message = "" } = step.note ?? {};
    if (reason === "NotManaged" && !job.isSuspended) return { state, health: "settled", message: sentence(message) };
    return { state, health: reason.startsWith("Waiting") ? "waiting" : "failing", message: sentence(message) };
  }
  const { health, message, since } = workload;
  if (job.isSuspended) return { state: workload.state, health, message, since };
  return { state, health, message: health === "settled" ? "It is admitted, and has started." : message, since };
}
