import { expect, test } from "vitest";
import { NAMESPACE } from "#test/engines/quota/builders.ts";
import { PRIORITY_CLASS, problemsOf, QUEUE, submittedJob } from "#test/support/reviews.ts";

const SECONDS = "kueue.x-k8s.io/max-exec-time-seconds";
const IMMUTABLE = "field is immutable";

const running = (labels = {}) => submittedJob({ labels: { [QUEUE]: "main", ...labels } });
const suspended = (labels = {}) => submittedJob({ labels: { [QUEUE]: "main", ...labels }, suspend: true });
const partial = (minimum, spec) =>
  submittedJob({ annotations: { "kueue.x-k8s.io/job-min-parallelism": minimum }, parallelism: 4, ...spec });
const PREBUILT = "kueue.x-k8s.io/prebuilt-workload-name";
const annotated = (annotations, spec = {}) => submittedJob({ labels: { [QUEUE]: "main" }, annotations, ...spec });
const gated = (gates) => annotated({ "kueue.x-k8s.io/admission-gated-by": gates });
const prebuilt = (name, spec = {}) => annotated({ [PREBUILT]: name }, spec);
const equal = (value, spec = {}) =>
  annotated({ "kueue.x-k8s.io/job-completions-equal-parallelism": value }, { parallelism: 4, completions: 4, ...spec });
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
  ["two gates", gated("a.io/b, a.io/c"), undefined],
  ["a gate with no domain", gated("budget"), "must be a domain-prefixed path"],
  ["an empty gate", gated("a.io/b,"), "cannot contain empty gate names"],
  ["a gate twice", gated("a.io/b,a.io/b"), "duplicate gate name: a.io/b"],
  ["a long gate", gated(`a.io/${"b".repeat(59)}`), "may not be more than 63 bytes"],
  ["a bad prebuilt name", prebuilt("A b"), `metadata.annotations[${PREBUILT}]: Invalid value`],
  ["equal completions", equal("T", { completionMode: "Indexed" }), undefined],
  ["equal completions that are not Indexed", equal("1"), "should not be enabled for NonIndexed jobs"],
  ["equal completions that differ", equal("true", { completionMode: "Indexed", completions: 5 }), "spec.completions"],
  ["equal completions turned off", equal("False"), undefined],
  ["equal completions that are no boolean", equal("yes"), "should be a boolean"],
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
  ["adding a gate", running(), gated("a.io/b"), "cannot add admission gate after creation"],
  ["swapping a gate", gated("a.io/b"), gated("a.io/c"), "can only remove gates, not add new ones"],
  ["removing a gate", gated("a.io/b,a.io/c"), gated("a.io/c"), undefined],
  ["renaming a running Job's prebuilt Workload", prebuilt("a"), prebuilt("b"), IMMUTABLE],
  ["the same by label", running({ [PREBUILT]: "a" }), running({ [PREBUILT]: "b" }), IMMUTABLE],
  ["dropping its name", prebuilt("a"), running(), `metadata.annotations[${PREBUILT}]`],
  ["moving its name to an annotation", running({ [PREBUILT]: "a" }), prebuilt("a"), undefined],
  ["renaming it while suspended", prebuilt("a", { suspend: true }), prebuilt("b", { suspend: true }), undefined],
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
