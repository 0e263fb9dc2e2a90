import { expect, test } from "vitest";
import { NAMESPACE } from "#test/engines/quota/builders.ts";
import { PRIORITY_CLASS, problemsOf, QUEUE, submittedJob } from "#test/support/reviews.ts";

const SECONDS = "kueue.x-k8s.io/max-exec-time-seconds";
const IMMUTABLE = "field is immutable";

const running = (labels = {}) => submittedJob({ labels: { [QUEUE]: "main", ...labels } });
const suspended = (labels = {}) => submittedJob({ labels: { [QUEUE]: "main", ...labels }, suspend: true });
const partial = (minimum, spec) =>
  submittedJob({ annotations: { "kueue.x-k8s.io/job-min-parallelism": minimum }, parallelism: 4, ...spec });
const containing = (problem) => (problem ? [expect.stringContaining(problem)] : []);

test.each([
  ["sound labels", running({ [QUEUE]: "a.b-c", [SECONDS]: "1" }), undefined],
  [
    "a bad queue name",
    running({ [QUEUE]: "A_b" }),
    `metadata.labels[${QUEUE}]: Invalid value: "A_b": a lowercase RFC 1123`,
  ],
  ["no time at all", running({ [SECONDS]: "0" }), "Invalid value: 0: should be greater than 0"],
  ["a time that is no integer", running({ [SECONDS]: "1e3" }), "should be a 32-bit integer"],
  ["a time beyond 32 bits", running({ [SECONDS]: "2147483648" }), "should be a 32-bit integer"],
  ["a minimum below the count", partial("3"), undefined],
  ["a minimum of 0", partial("0"), "should be between 0 and 3"],
  ["a minimum of the count", partial("4"), "should be between 0 and 3"],
  ["a minimum of the completions", partial("2", { completions: 2 }), "should be between 0 and 1"],
])("creating a Job with %s", (_name, job, problem) => {
  expect(problemsOf(job)).toEqual(containing(problem));
});

test.each([
  ["moving a running Job", running(), running({ [QUEUE]: "other" }), IMMUTABLE],
  ["moving it as it is suspended", running(), suspended({ [QUEUE]: "other" }), undefined],
  ["queueing a running Job", submittedJob(), running(), IMMUTABLE],
  ["unqueueing a suspended Job", suspended(), submittedJob({ suspend: true }), undefined],
  ["a time limit while suspended", suspended(), suspended({ [SECONDS]: "5" }), undefined],
  ["a time limit as it starts", suspended(), running({ [SECONDS]: "5" }), IMMUTABLE],
  ["a time limit as it stops", running(), suspended({ [SECONDS]: "5" }), IMMUTABLE],
  ["starting at the minimum", partial("2", { suspend: true }), partial("2", { parallelism: 2 }), undefined],
  [
    "scaling a partial Job",
    partial("2"),
    partial("2", { parallelism: 3 }),
    "spec.parallelism: Forbidden: cannot change",
  ],
  ["scaling any other Job", submittedJob(), submittedJob({ parallelism: 3 }), undefined],
  ["raising the minimum too far", partial("2"), partial("4"), "should be between 0 and 3"],
  ["changing the class", running({ [PRIORITY_CLASS]: "a" }), running({ [PRIORITY_CLASS]: "b" }), undefined],
  ["removing the class", suspended({ [PRIORITY_CLASS]: "a" }), suspended(), "cannot be removed from a workload"],
  ["adding a class while suspended", suspended(), suspended({ [PRIORITY_CLASS]: "a" }), undefined],
  ["adding a class while running", running(), running({ [PRIORITY_CLASS]: "a" }), "cannot be added to a non-suspended"],
  ["stopping a Job with an old bad label", running({ [SECONDS]: "0" }), suspended({ [SECONDS]: "0" }), undefined],
])("%s", (_name, old, job, problem) => {
  expect(problemsOf(job, { old })).toEqual(containing(problem));
});

test("the queue label stays where the namespace has a default queue", () => {
  const summary = { namespacesWithQueue: [NAMESPACE], hasPriorityClass: false };
  expect(problemsOf(submittedJob({ suspend: true }), { old: suspended(), summary })).toEqual(
    containing("queue-name must not be empty in namespace with default queue"),
  );
});
