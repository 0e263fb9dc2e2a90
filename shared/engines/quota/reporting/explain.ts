import { type Explanation, type MaySee, type Row, type StatusView, troubleWith } from "#contract/reporting.ts";
import { describeRef, objectKey, type ObjectRef } from "#kube/object.ts";
import { sentence } from "#util/words.ts";
import type { Job } from "../facts/job.ts";
import { integrations } from "../jobs/integrations.ts";
import { QUEUE_LABEL, RUNS_UNRESERVED } from "../names.ts";
import type { Settings } from "../settings.ts";
import { explainQueue } from "./explain-queue.ts";
import { explainWorkload, type Story } from "./explain-workload.ts";
import { readJob } from "./job-rows.ts";
import { Naming } from "./naming.ts";
import { queueRows } from "./queue-rows.ts";
import { Analysis } from "./analysis.ts";
import { subjectOf, workloadRow } from "./workload-rows.ts";

type Told = { row: Row; story: Story } | undefined;

export function explain(view: StatusView<Settings>, subject: ObjectRef, maySee: MaySee): Explanation | undefined {
  const naming = new Naming(maySee);
  const isQueue = ["Cohort", "ClusterQueue", "LocalQueue"].includes(subject.kind);
  const tell = isQueue ? ofQueue : subject.kind === "Workload" ? ofWorkload : ofJob;
  const told = tell(view, subject, naming) ?? ofUnreadable(view, subject);
  if (!told) return undefined;
  const { row, story } = told;
  const { state, health, since } = row;
  const lines = [...new Set([...story.lines, ...troubleWith(view, describeRef(subject))])];
  return {
    ...subject,
    state,
    health,
    since,
    message: story.message ?? row.message,
    lines,
    remedies: story.remedies,
    related: naming.related,
  };
}

function ofQueue(view: StatusView<Settings>, subject: ObjectRef, naming: Naming): Told {
  const analysis = new Analysis(view);
  const row = queueRows(analysis).find((one) => one.kind === subject.kind && objectKey(one) === objectKey(subject));
  return row && { row, story: explainQueue(row, analysis, naming) };
}

function ofWorkload(view: StatusView<Settings>, subject: ObjectRef, naming: Naming): Told {
  const analysis = new Analysis(view);
  const one = analysis.find(objectKey(subject));
  return one && { row: workloadRow(one, analysis), story: explainWorkload(one, analysis, naming) };
}

function ofJob(view: StatusView<Settings>, subject: ObjectRef, naming: Naming): Told {
  const key = objectKey(subject);
  const integration = integrations.find(({ watch }) => watch.resource.kind === subject.kind);
  const job = integration && view.all(integration.watch).find(({ metadata }) => objectKey(metadata) === key);
  if (!integration || !job) return undefined;
  const analysis = new Analysis(view);
  const info = analysis.jobs().find((one) => one.job === job);
  if (!info) return ofUnqueued(job, subject, view.settings);

  const { row, own } = readJob(info, job, analysis, view.unreadable(integration.watch).has(key));
  const unreserved = analysis.jobNotes
    .filter((note) => note.reason === RUNS_UNRESERVED && note.subject === describeRef(subject))
    .map(({ message }) => sentence(message));
  if (!own) {
    const isNew = view.mode !== "active" && !job.outcome;
    const lines = isNew ? ["Its place in a queue is known only once it has a Workload."] : [];
    return { row, story: { lines: [...unreserved, ...lines], remedies: [] } };
  }
  naming.mention(subjectOf(own.seen));
  const story = explainWorkload(own, analysis, naming);
  story.lines.unshift(...unreserved);
  // Where the job has a step of its own to take, that comes first.
  const workload = workloadRow(own, analysis);
  if (row.message === workload.message) return { row, story };
  const cause = workload.health === "settled" ? [] : [story.message ?? workload.message];
  return { row, story: { lines: [...cause, ...story.lines], remedies: story.remedies } };
}

function ofUnqueued(job: Job, subject: ObjectRef, { manageJobsWithoutQueueName }: Settings): Told {
  const { metadata, isSuspended, outcome } = job;
  const lacksLabel = !metadata.labels?.[QUEUE_LABEL] && !manageJobsWithoutQueueName;
  const cause = lacksLabel
    ? `it has no label ${QUEUE_LABEL}`
    : `Tender does not manage the jobs of namespace ${metadata.namespace}`;
  const isStuck = isSuspended && !outcome;
  const row: Row = {
    ...subject,
    state: "NotQueued",
    health: isStuck ? "waiting" : "settled",
    message: `It is in no queue, since ${cause}.`,
  };
  const advice = lacksLabel ? "Give it that label, with the name of a LocalQueue, or" : "To run it,";
  const lines = isStuck ? [`It is suspended, and Tender will not start it. ${advice} set spec.suspend to false.`] : [];
  return { row, story: { lines, remedies: [] } };
}

/** One that never had a fact is known only by the runtime's note. */
function ofUnreadable({ notes }: StatusView, subject: ObjectRef): Told {
  if (!notes.get(describeRef(subject))?.some(({ reason }) => reason === "Unreadable")) return undefined;
  return {
    row: { ...subject, state: "Unreadable", health: "failing", message: "" },
    story: { lines: [], remedies: [] },
  };
}
