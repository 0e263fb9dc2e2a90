import { expect, test } from "vitest";
import { condition, holder, localQueue, namespace, queue, workload } from "./builders.ts";
import { settled, unsettled } from "./world.ts";

const claimed = (world) => world.decide().writes.flatMap(({ spends, target }) => (spends ? target.name : []));
const strict = { queueingStrategy: "StrictFIFO" };

test("one decision admits all that fits, by priority, age and UID", () => {
  const twin = (name) => workload(name, { metadata: { creationTimestamp: "2026-01-01T00:00:00Z" } });
  const pending = [
    workload("low", { priority: -1 }),
    twin("b"),
    twin("a"),
    workload("old"),
    workload("high", { priority: 1 }),
  ];
  expect(claimed(unsettled([queue("main", { cpu: 4 }), pending]))).toEqual(["high", "old", "a", "b"]);
});

test("only a write that does no more than say why a Workload waits may lag", () => {
  const world = unsettled([
    queue("main", { cpu: 2, preemption: { withinClusterQueue: "LowerPriority" } }),
    holder("victim", { cpu: 2 }),
    workload("preemptor", { cpu: 2, priority: 1 }),
    queue("other", { cpu: 1 }),
    workload("admitted", { queueName: "other" }),
    workload("waiting", { queueName: "other" }),
  ]);
  const writes = world.decide().writes.filter(({ resource }) => resource.kind === "Workload");
  expect(Object.fromEntries(writes.map(({ target, isLowPriority }) => [target.name, isLowPriority]))).toEqual({
    victim: false,
    preemptor: false,
    admitted: false,
    waiting: true,
  });
});

test.each([
  ["BestEffortFIFO lets a small one pass", {}, workload("first", { cpu: 3 }), ["small"]],
  ["StrictFIFO does not", strict, workload("first", { cpu: 3 }), []],
  ["StrictFIFO sets aside another namespace", strict, workload("first", { namespace: "other" }), ["small"]],
  [
    "StrictFIFO passes one that is not requeued",
    strict,
    workload("first", { status: { conditions: [condition("Requeued", false)] } }),
    ["small"],
  ],
])("%s", (_name, spec, first, admitted) => {
  const main = queue("main", {
    cpu: 2,
    namespaceSelector: { matchExpressions: [{ key: "banned", operator: "DoesNotExist" }] },
    ...spec,
  });
  const other = [namespace("other", { banned: "yes" }), localQueue("main", { namespace: "other" })];
  const world = settled([main, other, first, workload("small")]);
  expect(world.having("Admitted")).toEqual(admitted);
  expect(world.counts("ClusterQueue/main")[0]).toBe(2 - admitted.length);
});

test("those behind a StrictFIFO head are told so", () => {
  const world = settled([queue("main", { cpu: 2, ...strict }), workload("big", { cpu: 3 }), workload("w")]);
  expect(world.why("w")).toBe("PendingEvaluation: Workload is pending evaluation in the scheduling queue");
  expect(world.notes("w")).toEqual(["PendingEvaluation: It waits behind the first Workload of ClusterQueue main"]);
});

test.each([
  [{}, ["second"]],
  [strict, []],
])("a Workload whose writes are held back takes no quota under %j", (spec, admitted) => {
  const world = unsettled([queue("main", { cpu: 1, ...spec }), workload("first"), workload("second")]);
  world.backingOff.add("first");
  expect(claimed(world)).toEqual(admitted);
});

const pool = (owner = {}) => [
  queue("owner", { cpu: 4, cohortName: "pool", ...owner }),
  queue("guest", { cpu: 0, cohortName: "pool" }),
];

test("a head within its own quota goes before a borrower of higher priority", () => {
  const pending = [
    workload("borrower", { queueName: "guest", cpu: 3, priority: 9 }),
    workload("own", { queueName: "owner", cpu: 3 }),
  ];
  expect(settled([pool(), pending]).having("Admitted")).toEqual(["own"]);
});

test("borrowers take turns", () => {
  const pending = ["a", "b"].flatMap((queueName) => [1, 2, 3].map((n) => workload(`${queueName}${n}`, { queueName })));
  const guests = ["a", "b"].map((name) => queue(name, { cpu: 0, cohortName: "pool" }));
  expect(claimed(unsettled([pool(), guests, pending]))).toEqual(["a1", "b1", "a2", "b2"]);
});

test.each([
  [strict, ["lent"]],
  [{}, ["lent", "more"]],
])("a waiting owner under %j keeps borrowers off its quota only while it is the head", (spec, admitted) => {
  const objects = [
    holder("lent", { queueName: "guest", cpu: 2 }),
    workload("own", { queueName: "owner", cpu: 4 }),
    workload("more", { queueName: "guest" }),
  ];
  expect(settled([pool(spec), objects]).having("Admitted")).toEqual(admitted);
});

test.each([
  [{}, true],
  [undefined, false],
  [{ matchExpressions: [{ key: "team", operator: "In", values: ["ml"] }] }, true],
])("the namespace selector %j admits from `team: ml`: %s", (namespaceSelector, admits) => {
  const world = settled([
    namespace("team", { team: "ml" }),
    queue("main", { cpu: 1, namespaceSelector }),
    workload("w"),
  ]);
  expect(world.having("Admitted")).toEqual(admits ? ["w"] : []);
});

test.each([
  ["finishes", (world) => world.finish("a")],
  ["is deleted", (world) => world.delete("a")],
  ["is switched off", (world) => world.patch("a", { spec: { active: false } })],
  ["has pods to reclaim", (world) => world.patch("a", { status: { reclaimablePods: [{ name: "main", count: 2 }] } })],
])("quota passes on when its holder %s", (_name, change) => {
  const world = settled([queue("main", { cpu: 5 }), workload("a", { count: 5 }), workload("b", { cpu: 2 })]);
  expect(world.get("b").status.resourceRequests).toEqual([{ name: "main", resources: { cpu: "2" } }]);
  expect(claimed(change(world))).toContain("b");
  expect(world.settle().get("b").status.resourceRequests).toBeUndefined();
});

test("a changed shortfall is rewritten only near the front of a long queue", () => {
  const pending = Array.from({ length: 100 }, (_, n) => workload(`w${n}`, { cpu: 4 }));
  const world = settled([queue("main", { cpu: 4 }), holder("a"), holder("b"), pending]).finish("a");
  expect(world.decide().writes.filter(({ resource }) => resource.kind === "Workload")).toHaveLength(20);
  expect(world.settle().why("w0")).toMatch(/1 more needed$/);
});
