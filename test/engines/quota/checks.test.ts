import { expect, test } from "vitest";
import { admissionCheck, checkState, flavor, holder, queue, resourceGroup, workload } from "./builders.ts";
import { settled } from "./world.ts";

const main = (checks) =>
  queue("main", { checks, resourceGroups: [resourceGroup({ standard: { cpu: 1 }, spare: { cpu: 2 } })] });
const start = (checks = ["b", "a"], options = {}) =>
  settled([flavor("spare"), admissionCheck("a"), admissionCheck("b"), main(checks), workload("w", options)]);
const answer = (world, ...admissionChecks) => world.patch("w", { status: { admissionChecks } }).settle();
const states = (world) => world.get("w").status.admissionChecks?.map(({ name, state }) => `${name} ${state}`) ?? [];

test("quota is reserved first, and admission needs every check Ready", () => {
  const world = start();
  expect([states(world), world.having("QuotaReserved")]).toEqual([["a Pending", "b Pending"], ["w"]]);
  answer(world, checkState("a", "Ready"), checkState("b", "Pending"));
  expect(world.condition("w", "Admitted")).toMatchObject({ status: "False", reason: "UnsatisfiedAdmissionChecks" });
  expect(world.notes("w")).toEqual(["UnsatisfiedAdmissionChecks: It has quota, and waits for AdmissionCheck(s): b"]);

  const podSetUpdates = [{ name: "main", labels: { zone: "a" } }];
  answer(world, checkState("a", "Ready", { podSetUpdates }), checkState("b", "Ready"));
  expect([world.having("Admitted"), world.get("w").status.admissionChecks[0].podSetUpdates]).toEqual([
    ["w"],
    podSetUpdates,
  ]);
});

test.each([
  ["the flavor it names is assigned", { cpu: 2 }, ["a Pending", "b Pending"]],
  ["another flavor is assigned", { cpu: 1 }, ["b Pending"]],
  ["no flavor is assigned yet", { cpu: 9 }, ["b Pending"]],
])("a check on one flavor, when %s", (_name, options, expected) => {
  const checks = [
    { name: "a", onFlavors: ["spare"] },
    { name: "b", onFlavors: ["spare", "standard"] },
  ];
  expect(states(start(checks, options))).toEqual(expected);
});

test("a Workload that requests nothing does not slip past a check", () => {
  expect(start(["a"], { requests: {} }).having("Admitted")).toEqual([]);
});

test("an entry goes with its check, even one that another manager wrote", () => {
  const world = answer(start(["a"]), checkState("a", "Ready"), checkState("stray", "Pending"));
  expect([states(world), world.having("Admitted")]).toEqual([["a Ready"], ["w"]]);
});

test("an admitted Workload stays so when a check is added", () => {
  const world = answer(start(["a"]), checkState("a", "Ready"))
    .add(main(["a", "b"]))
    .settle();
  expect([states(world), world.having("Admitted")]).toEqual([["a Ready", "b Pending"], ["w"]]);
});

test("Retry evicts, resets the checks, and requeues after the longest delay", () => {
  const world = answer(
    start(),
    checkState("a", "Retry", { message: "full", requeueAfterSeconds: 30 }),
    checkState("b", "Retry", { requeueAfterSeconds: 10 }),
  );
  expect(world.condition("w", "Evicted")).toMatchObject({
    reason: "AdmissionCheck",
    message: 'Evicted due to AdmissionChecks in Retry state: "a" (full); "b"',
  });
  expect(world.get("w").status.admissionChecks[0]).toEqual(
    checkState("a", "Pending", { message: "Reset to Pending after eviction. Previously: Retry", retryCount: 1 }),
  );
  expect(world.release("w").settle().decide().wakeAt).toBe(world.now + 30_000);
  expect(world.advance(29).settle().having("QuotaReserved")).toEqual([]);
  expect(world.advance(1).settle().having("QuotaReserved")).toEqual(["w"]);
  expect([world.condition("w", "Requeued").reason, world.get("w").status.requeueState]).toEqual([
    "BackoffFinished",
    undefined,
  ]);
});

test("a pending Workload gets no quota while a check says Retry", () => {
  const world = start(["a"], { status: { admissionChecks: [checkState("a", "Retry")] } });
  expect(world.why("w")).toBe('PendingEvaluation: AdmissionCheck in Retry state: "a"');
});

test("Rejected beats Retry, and switches the Workload off until someone switches it on", () => {
  const world = answer(start(), checkState("a", "Retry"), checkState("b", "Rejected", { message: "no budget" }));
  expect([world.get("w").spec.active, world.condition("w", "DeactivationTarget")]).toEqual([false, undefined]);
  expect(world.condition("w", "Evicted")).toMatchObject({
    reason: "DeactivatedDueToAdmissionCheck",
    message: 'The workload is deactivated due to AdmissionCheck in Rejected state: "b" (no budget)',
  });
  expect(world.counts("ClusterQueue/main")).toEqual([0, 0, 0]);
  expect(
    world
      .release("w")
      .patch("w", { spec: { active: true } })
      .settle()
      .having("QuotaReserved"),
  ).toEqual(["w"]);
});

test.each([
  ["before", (world, retry) => retry(world).release("w")],
  ["after", (world, retry) => retry(world.release("w"))],
])("a Retry that arrives during an eviction, %s the release, only delays the Workload", (_name, play) => {
  const world = answer(start(["a"]), checkState("a", "Retry"));
  play(world, (evicted) => answer(evicted, checkState("a", "Retry", { requeueAfterSeconds: 30 })));
  expect(world.advance(29).settle().having("QuotaReserved")).toEqual([]);
  expect(world.advance(1).settle().having("QuotaReserved")).toEqual(["w"]);
  expect(world.get("w").status.admissionChecks).toMatchObject([{ state: "Pending", retryCount: 1 }]);
});

test("the Event for a rejected check says that the Workload is deactivated", () => {
  const { events } = answer(start(["a"]), checkState("a", "Rejected", { message: "no budget" }));
  expect(events.find(({ reason }) => reason === "AdmissionCheckRejected").message).toBe(
    'Deactivated due to AdmissionCheck in Rejected state: "a" (no budget)',
  );
});

test.each([
  ["LocalQueue", [admissionCheck("a"), main(["a"])[0]]],
  ["ClusterQueue", [main(["a"])[1]]],
])("another controller's reservation is admitted once its checks are ready, with no %s", (_name, objects) => {
  const reserved = holder("w", { status: { admissionChecks: [checkState("a", "Pending")] } });
  reserved.status.conditions.pop();
  const world = settled([objects, reserved]);
  expect([world.having("QuotaReserved"), world.having("Admitted")]).toEqual([["w"], []]);
  expect(answer(world, checkState("a", "Ready")).having("Admitted")).toEqual(["w"]);
});
