import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { defaultController } from "#runtime/scopes.ts";
import { QUEUE, submittedJob, verdictOn } from "#test/support/reviews.ts";

const labels = { [QUEUE]: "main" };

function stored(fields) {
  const job = submittedJob({ labels, ...fields });
  return { ...job, metadata: { ...job.metadata, name: "j", uid: "1", resourceVersion: "1" } };
}

const edit = (old, edited, settings = {}) => verdictOn("mutate", stored(edited), { old: stored(old), settings });

test.each([
  ["resumes a Job", { suspend: true }, { suspend: false }],
  ["removes the field", { suspend: true }, {}],
  ["resumes it among other changes", { suspend: true }, { suspend: false, backoffLimit: 1 }],
  ["enlarges a running Job", { parallelism: 2 }, { parallelism: 3 }],
  ["resumes any Job, if all are managed", { labels: {}, suspend: true }, { labels: {} }, true],
])("an edit that %s is accepted with the Job suspended", (_name, old, edited, manageJobsWithoutQueueName = false) => {
  expect(edit(old, edited, { manageJobsWithoutQueueName })).toEqual({
    defaulted: stored({ ...edited, suspend: true }),
  });
});

test.each([
  ["leaves a Job running", { suspend: false }, { suspend: false, backoffLimit: 1 }],
  ["suspends a Job", { suspend: false }, { suspend: true }],
  ["shrinks a running Job", { parallelism: 3 }, { parallelism: 2 }],
  ["raises parallelism beyond completions", { parallelism: 2, completions: 2 }, { parallelism: 9, completions: 2 }],
  ["resumes a Job with no queue", { labels: {}, suspend: true }, { labels: {} }],
  ["resumes a Job in kube-system", { namespace: "kube-system", suspend: true }, { namespace: "kube-system" }],
])("an edit that %s is stored as it is", (_name, old, edited) => {
  expect(edit(old, edited).defaulted).toBeUndefined();
});

test("an edit is mutated with no read of the table, even where it removes the queue", () => {
  const request = {
    phase: "mutate",
    kind: "Job",
    namespace: "team",
    object: stored({ labels: {} }),
    oldObject: stored({}),
  };
  expect(defaultController(quota).webhooks.needsSummary(request)).toBe(false);
  expect(defaultController(quota).webhooks.review(request, undefined)).toEqual({});
});
