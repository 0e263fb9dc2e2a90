import { expect, test } from "vitest";
import { condition, job, queue } from "../builders.ts";
import { unsettled } from "../world.ts";
import { converge, converged, isRunning, K, stateOf, workloadOf } from "./converge.ts";

const report = (world, status) => converge(world.patch("Job/j", { status }));

test.each([
  ["nothing is done", { completions: 4 }, {}, undefined],
  ["enough completions remain", { completions: 9 }, { succeeded: 5 }, undefined],
  ["few completions remain", { completions: 9 }, { succeeded: 6 }, 1],
  ["there are no completions", {}, { succeeded: 3 }, 3],
  ["there is one pod", { parallelism: 1, completions: 1 }, { succeeded: 1 }, undefined],
  [
    "indexes are done or failed",
    { completions: 6, completionMode: "Indexed" },
    { completedIndexes: "0,2-4", failedIndexes: "5" },
    3,
  ],
  ["parallelism is above the count", { parallelism: 9, completions: 3 }, { succeeded: 1 }, 1],
  ["more pods run than completions remain", { completions: 4 }, { succeeded: 3, active: 2 }, 2],
])("reclaimable pods when %s", async (_name, spec, status, count) => {
  const world = await report(await converged(job("j", { parallelism: 4, ...spec })), status);
  expect(workloadOf(world).status.reclaimablePods).toEqual(count && [{ name: "main", count }]);
});

test("reclaimed quota goes to the next Job, and is not taken back", async () => {
  const world = await converged([job("j", { parallelism: 4 }), job("next", { cpu: 2 })]);
  expect(isRunning(world, "next")).toBe(false);
  expect(isRunning(await report(world, { succeeded: 2 }), "next")).toBe(true);
  expect(workloadOf(await report(world, { succeeded: 1 })).status.reclaimablePods[0].count).toBe(2);
});

test.each([
  ["completions", { completions: 9 }, {}, 7],
  ["no completions", {}, {}, 2],
  ["completions that follow it", { completions: 9 }, { [`${K}job-completions-equal-parallelism`]: "true" }, 2],
])("a Job with %s that was admitted in part gives quota back as its pods finish", async (_name, spec, equal, done) => {
  const annotations = { [`${K}job-min-parallelism`]: "2", ...equal };
  const world = await converged(job("j", { parallelism: 9, annotations, ...spec }));
  await report(world, { active: 4 });
  expect(world.totals("ClusterQueue/main")).toEqual(["4"]);
  await report(world, { active: 2, succeeded: done });
  expect([isRunning(world), world.totals("ClusterQueue/main")]).toEqual([true, ["2"]]);
});

test("a Job that was admitted in part asks for its whole size again after an eviction", async () => {
  const annotations = { [`${K}job-min-parallelism`]: "2", [`${K}job-completions-equal-parallelism`]: "true" };
  const world = await converged(job("j", { parallelism: 9, completions: 9, annotations }));
  await report(world, { succeeded: 2 });
  world.setConditions(workloadOf(world).metadata.name, condition("Evicted", true, "Preempted"));
  expect((await converge(world)).get("Job/j").spec).toMatchObject({ suspend: false, parallelism: 4, completions: 4 });
});

test.each([
  ["an index has failed for good", { completions: 3, completionMode: "Indexed" }, { failedIndexes: "1" }],
  ["a pod has failed after another succeeded, with no completions", {}, { active: 1, ready: 1, succeeded: 1 }],
])("a Job stays ready when %s", async (_name, spec, status) => {
  const world = await report(await converged(job("j", { parallelism: 3, ...spec })), { active: 3, ready: 3 });
  await report(world, { active: 2, ready: 2, ...status });
  await converge(world.advance(3600));
  expect([isRunning(world), stateOf(world, "PodsReady")]).toEqual([true, "True Started"]);
});

test("PodsReady follows the pods through a relapse", async () => {
  const world = await converged(job("j", { parallelism: 3, completions: 9 }));
  const seen = [];
  const uncountedTerminatedPods = { succeeded: ["pod"] };
  for (const status of [
    { ready: 2 },
    { ready: 1, succeeded: 1, uncountedTerminatedPods },
    { ready: 0 },
    { ready: 1 },
  ]) {
    seen.push(stateOf(await report(world, status), "PodsReady"));
  }
  expect(seen).toEqual(["False WaitForStart", "True Started", "False WaitForRecovery", "True Recovered"]);
});

test("a Job whose pods never get ready is stopped, and started again after its backoff", async () => {
  const world = await converged(job("j"));
  expect(isRunning(await converge(world.advance(1800)))).toBe(false);
  expect(isRunning(await converge(world.advance(60)))).toBe(true);
});

test("with waitForPodsReady off, no such condition is written", async () => {
  expect(stateOf(await converged(job("j"), { waitForPodsReady: { enable: false } }), "PodsReady")).toBeUndefined();
});

test("the reason for an admission names nothing else, though the pods are reported in the same decision", async () => {
  const world = await unsettled([queue("main", { cpu: 4 }), job("j")])
    .settle()
    .runTasks();
  expect(world.decide().writes.find(({ spends }) => spends).reason).toBe("Admit it to ClusterQueue main");
});
