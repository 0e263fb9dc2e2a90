import { expect, test } from "vitest";
import { clusterQueue, FINALIZER, flavor, localQueue, workloadPriorityClass } from "#test/engines/quota/builders.ts";
import { unsettled } from "#test/engines/quota/world.ts";
import { PRIORITY_CLASS, QUEUE, submittedJob, verdictOn } from "#test/support/reviews.ts";

const queue = localQueue("default");
const priorityClass = workloadPriorityClass("default", 1);
const main = { [QUEUE]: "main" };
const ownedBy = (kind) => [
  { apiVersion: "batch/v1", kind, name: "o", uid: "o", controller: true, blockOwnerDeletion: true },
];

function defaulted(job, objects, settings) {
  const { summary } = unsettled(objects).decide();
  return verdictOn("mutate", submittedJob(job), { summary, settings }).defaulted;
}

test.each([
  ["a Job that names a queue", { labels: main, suspend: false }, [], main],
  ["a Job beside a default queue", {}, [queue], { [QUEUE]: "default" }],
  ["a CronJob's Job", { ownerReferences: ownedBy("CronJob") }, [queue], { [QUEUE]: "default" }],
  ["a Job that names a Job as its owner", { labels: main, ownerReferences: ownedBy("Job") }, [], main],
  ["the same beside a default queue", { ownerReferences: ownedBy("Job") }, [queue], { [QUEUE]: "default" }],
  ["a Job with no class", { labels: main }, [queue, priorityClass], { ...main, [PRIORITY_CLASS]: "default" }],
  [
    "a Job with a class",
    { labels: { ...main, [PRIORITY_CLASS]: "a" } },
    [priorityClass],
    { ...main, [PRIORITY_CLASS]: "a" },
  ],
  ["any Job, if all are managed", {}, [], {}, { manageJobsWithoutQueueName: true }],
])("%s is suspended, with its labels", (_name, job, objects, labels, settings = {}) => {
  expect(defaulted(job, objects, settings)).toEqual(submittedJob({ ...job, labels, suspend: true }));
});

test("a Job with no queue gets the default class, and is not suspended", () => {
  expect(defaulted({}, [priorityClass])).toEqual(submittedJob({ labels: { [PRIORITY_CLASS]: "default" } }));
});

test.each([
  ["with no queue", {}, [localQueue("other"), localQueue("default", { namespace: "elsewhere" })]],
  ["in kube-system", { labels: main, namespace: "kube-system" }, []],
  ["in Tender's namespace", { labels: main, namespace: "ops" }, [], { namespace: "ops" }],
])("a Job %s is left alone", (_name, job, objects, settings = {}) => {
  expect(defaulted(job, objects, settings)).toBeUndefined();
});

test.each([clusterQueue("q"), flavor()])("a $kind gets the finalizer once, after its others", (object) => {
  const guarded = (...finalizers) => ({ ...object, metadata: { ...object.metadata, finalizers } });
  expect(verdictOn("mutate", object).defaulted).toEqual(guarded(FINALIZER));
  expect(verdictOn("mutate", guarded("example.com/a")).defaulted).toEqual(guarded("example.com/a", FINALIZER));
  expect(verdictOn("mutate", guarded(FINALIZER)).defaulted).toBeUndefined();
});
