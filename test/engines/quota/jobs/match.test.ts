import { expect, test } from "vitest";
import { flavor, job, queue, resourceGroup, runtimeClass, workload } from "../builders.ts";
import { converge, converged, isRunning, K, stateOf, workloadOf, workloadsOf } from "./converge.ts";

const pools = (stopPolicy) =>
  queue("main", { stopPolicy, resourceGroups: [resourceGroup({ red: { cpu: 4 }, blue: { cpu: 4 } })] });
const fleet = (stopPolicy?) => [
  flavor("red", { nodeLabels: { pool: "red" } }),
  flavor("blue", { nodeLabels: { pool: "blue" } }),
  { ...runtimeClass("vm", { cpu: 1 }), scheduling: { nodeSelector: { pool: "blue" } } },
  pools(stopPolicy),
];
const inBlue = { nodeSelectorTerms: [{ matchExpressions: [{ key: "pool", operator: "In", values: ["blue"] }] }] };
const edit = (world, template) => world.patch("Job/j", { spec: { template } });
const admissionOf = (world) => {
  const [{ flavors, resourceUsage }] = workloadOf(world).status.admission.podSetAssignments;
  return `${resourceUsage.cpu} ${flavors.cpu}`;
};

test.each([
  ["node selector", { nodeSelector: { pool: "blue" } }, "1 blue"],
  ["affinity", { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: inBlue } } }, "1 blue"],
  ["RuntimeClass", { runtimeClassName: "vm" }, "2 blue"],
  ["overhead", { overhead: { cpu: "0.5" } }, "1500m red"],
  ["pod-level request", { resources: { requests: { cpu: 3 } } }, "3 red"],
])("an edit to a waiting Job's %s reaches its Workload, which keeps its place", async (_name, spec, admission) => {
  const world = await converged([fleet("Hold"), job("j")]);
  const { creationTimestamp } = workloadOf(world).metadata;
  await converge(edit(world, { spec }));
  await converge(world.add(pools("None")));
  expect([admissionOf(world), isRunning(world)]).toEqual([admission, true]);
  expect(workloadOf(world).metadata.creationTimestamp).toBe(creationTimestamp);
});

test("an edit that crosses the admission is not run on the old flavor", async () => {
  const world = await converged([fleet("Hold"), job("j")]);
  world.add(pools("None")).carryOut();
  expect([admissionOf(world), isRunning(world)]).toEqual(["1 red", false]);
  await converge(edit(world, { spec: { nodeSelector: { pool: "blue" } } }));
  expect([admissionOf(world), isRunning(world)]).toEqual(["1 blue", true]);
});

test("a Job that gives up its topology request is admitted", async () => {
  const world = await converged(
    job("j", { podMetadata: { annotations: { [`${K}podset-required-topology`]: "rack" } } }),
  );
  expect(isRunning(world)).toBe(false);
  expect(isRunning(await converge(edit(world, { metadata: { annotations: null } })))).toBe(true);
});

test("a RuntimeClass's tolerations open a tainted flavor", async () => {
  const taint = { key: "vm", effect: "NoSchedule" };
  const vm = { ...runtimeClass("vm"), scheduling: { tolerations: [{ key: "vm", operator: "Exists" }] } };
  const guest = job("j", { pod: { runtimeClassName: "vm" } });
  const world = await converged([flavor("standard", { nodeTaints: [taint] }), runtimeClass("vm"), guest]);
  expect(isRunning(world)).toBe(false);
  expect(isRunning(await converge(world.add(vm)))).toBe(true);
});

test("a node selector that contradicts the RuntimeClass gets no quota", async () => {
  const world = await converged([
    fleet(),
    job("j", { pod: { runtimeClassName: "vm", nodeSelector: { pool: "red" } } }),
  ]);
  expect(stateOf(world, "QuotaReserved")).toBe("False Misconfigured");
  expect(world.why(workloadOf(world).metadata.name)).toContain('nodeSelector[pool]: must be "blue" or left out');
});

test("a prebuilt Workload's name in an annotation goes before that in a label", async () => {
  const named = (name) => ({ [`${K}prebuilt-workload-name`]: name });
  const world = await converged([
    workload("a"),
    workload("b"),
    job("j", { labels: named("a"), annotations: named("b") }),
  ]);
  expect([workloadsOf(world).map(({ metadata }) => metadata.name), isRunning(world)]).toEqual([["b"], true]);
});

test.each([
  ["1", 4],
  ["True", 4],
  ["f", 6],
])("job-completions-equal-parallelism %s leaves %i completions", async (value, completions) => {
  const annotations = { [`${K}job-min-parallelism`]: "2", [`${K}job-completions-equal-parallelism`]: value };
  const world = await converged(job("j", { annotations, parallelism: 6, completions: 6, completionMode: "Indexed" }));
  expect(world.get("Job/j").spec).toMatchObject({ parallelism: 4, completions });
});
