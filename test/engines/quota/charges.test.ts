import { expect, test } from "vitest";
import { assignment, flavor, holder, podSet, queue, resourceGroup, workload } from "./builders.ts";
import { settled } from "./world.ts";

const on = (kind) => ({ nodeSelector: { kind } });
const quota = { cpu: 1, memory: "1Gi" };
const queueOf = (name) => queue(name, { resourceGroups: [resourceGroup({ steady: quota, cheap: quota })] });
const podSets = (extra) => [
  podSet({ name: "lead", requests: { cpu: "10m", ...extra }, pod: on("steady") }),
  podSet({ name: "work", count: 3, requests: { cpu: "5m", ...extra }, pod: on("cheap") }),
];
const assignments = [
  assignment({ steady: { cpu: "10m" } }, { name: "lead" }),
  assignment({ cheap: { cpu: "15m" } }, { name: "work", count: 3 }),
];
const admitted = (name, options) =>
  holder(name, { queueName: "red", podSets: podSets({ memory: "1Mi" }), assignments, ...options });
const pending = (name, queueName) => workload(name, { queueName, podSets: podSets() });

const start = () =>
  settled([
    ["steady", "cheap"].map((kind) => flavor(kind, { nodeLabels: { kind } })),
    queueOf("red"),
    queueOf("blue"),
    admitted("w"),
  ]);
const charges = (world) => ["red", "blue"].map((name) => world.settle().totals(`ClusterQueue/${name}`).join(" "));
const [NONE, ONE, TWO] = ["0 0 0 0", "10m 0 15m 0", "20m 0 30m 0"];

test.each([
  ["comes from the admission, not the spec", (world) => world, [ONE, NONE]],
  ["moves with the admission", (world) => world.add(admitted("w", { clusterQueue: "blue" })), [NONE, ONE]],
  ["goes with the Workload", (world) => world.delete("w"), [NONE, NONE]],
  ["goes with the admission", (world) => world.patch("w", { status: { admission: null } }), [NONE, NONE]],
  ["starts with the first view of a Workload", (world) => world.add(admitted("new")), [TWO, NONE]],
  ["ignores a Workload that came and went unseen", (world) => world.add(admitted("new")).delete("new"), [ONE, NONE]],
  [
    "shrinks with reclaimable pods",
    (world) => world.patch("w", { status: { reclaimablePods: [{ name: "work", count: 2 }] } }),
    ["10m 0 5m 0", NONE],
  ],
])("a charge %s", (_name, change, expected) => {
  expect(charges(change(start()))).toEqual(expected);
});

test("an empty admission reserves and charges nothing, and a pending Workload does neither", () => {
  const world = start().add(admitted("empty", { assignments: [] }), workload("vast", { queueName: "red", cpu: 9 }));
  expect([charges(world), world.counts("ClusterQueue/red")]).toEqual([
    [ONE, NONE],
    [1, 2, 2],
  ]);
});

test("a missing ClusterQueue is never claimed on, and is charged once it exists", () => {
  const world = start()
    .delete("ClusterQueue/blue")
    .settle()
    .add(admitted("early", { queueName: "blue" }), pending("p", "blue"));
  expect(world.claim().claims.size).toBe(0);
  expect(charges(world.delete("p").add(queueOf("blue")))).toEqual([ONE, ONE]);
});

const claimedInBoth = () => start().add(pending("r", "red"), pending("b", "blue")).claim();

test("an open claim is charged, and neither it nor a reservation is written again", () => {
  const world = claimedInBoth();
  expect(world.decide().writes.filter(({ resource }) => resource.kind === "Workload")).toEqual([]);
  expect(charges(world)).toEqual([TWO, ONE]);
});

test("a released claim is charged no more", () => {
  const world = claimedInBoth();
  world.claims.delete("team/r");
  world.backingOff.add("r");
  expect(charges(world)).toEqual([ONE, ONE]);
});

test("an admission that is seen is charged once, before and after its claim is released", () => {
  const world = claimedInBoth().add(admitted("r"));
  expect(world.decide().writes.filter(({ spends }) => spends)).toEqual([]);
  expect(charges(world)).toEqual([TWO, ONE]);
  world.claims.delete("team/r");
  expect(charges(world)).toEqual([TWO, ONE]);
});

test("a claimed admission keeps others out, and a claimed eviction frees nothing", () => {
  const world = settled([queue("main", { cpu: 1 })])
    .add(workload("first"))
    .claim();
  expect(
    world
      .add(workload("second", { priority: 9 }))
      .settle()
      .why("second"),
  ).toMatch(/^WaitingForQuota/);
  world.claims.set("team/first", { kind: "evict", reason: "Preempted" });
  expect(world.add(holder("first")).settle().why("second")).toMatch(/^WaitingForQuota/);
});
