import { describe, expect, test } from "vitest";
import { admissionCheck, condition, holder, queue, workload } from "./builders.ts";
import { settled, unsettled } from "./world.ts";

const running = (settings = {}, options = {}) => settled([queue("main", { cpu: 1 }), workload("w", options)], settings);
const secondsToWake = (world) => world.decide().wakeAt && (world.decide().wakeAt - world.now) / 1000;
const wake = (world) => world.advance(secondsToWake(world)).settle();
const relapse = condition("PodsReady", false, "WaitForRecovery");

describe("waitForPodsReady", () => {
  test.each([
    [{}, [], 1700, "WaitForStart"],
    [{ timeout: "5m" }, [condition("PodsReady", false, "WaitForStart")], 200, "WaitForStart"],
    [{ timeout: "5m" }, [relapse], 300, "WaitForRecovery"],
    [{ recoveryTimeout: "10s" }, [relapse], 10, "WaitForRecovery"],
  ])(
    "with %j, and %j set 100 s after admission, evicts %d s later",
    (waitForPodsReady, conditions, seconds, underlyingCause) => {
      const world = running({ waitForPodsReady })
        .advance(100)
        .setConditions("w", ...conditions);
      expect(
        world
          .advance(seconds - 1)
          .settle()
          .having("Evicted"),
      ).toEqual([]);
      expect(secondsToWake(world)).toBe(1);
      expect(wake(world).condition("w", "Evicted").message).toBe("Exceeded the PodsReady timeout team/w");
      expect(world.get("w").status.schedulingStats.evictions).toEqual([
        { reason: "PodsReadyTimeout", underlyingCause, count: 1 },
      ]);
    },
  );

  test.each([
    [{}, [condition("PodsReady", true)]],
    [{ recoveryTimeout: "0s" }, [relapse]],
    [{ enable: false }, []],
  ])("with %j and %j, sets no deadline", (waitForPodsReady, conditions) => {
    const world = running({ waitForPodsReady }).setConditions("w", ...conditions);
    expect([secondsToWake(world), world.advance(9999).settle().having("Evicted")]).toEqual([undefined, []]);
  });

  test("the backoff doubles up to its cap, and past the limit the Workload is switched off", () => {
    const world = running({
      waitForPodsReady: { requeuingStrategy: { backoffLimitCount: 3, backoffMaxSeconds: 200 } },
    });
    for (const backoff of [60, 120, 200]) {
      expect(secondsToWake(wake(world).release("w").settle())).toBe(backoff);
      expect(wake(world).having("Admitted")).toEqual(["w"]);
    }
    expect(world.get("w").status.requeueState).toEqual({ count: 3 });
    expect(wake(world).condition("w", "Evicted").reason).toBe("DeactivatedDueToRequeuingLimitExceeded");
    expect([world.get("w").spec.active, world.get("w").status.requeueState]).toEqual([false, undefined]);
  });

  test.each([
    ["Eviction", "newer"],
    ["Creation", "w"],
  ])("with the timestamp of %s, %s is next", (timestamp, next) => {
    const world = running({ waitForPodsReady: { requeuingStrategy: { timestamp, backoffBaseSeconds: 0 } } }).add(
      workload("newer"),
    );
    expect(wake(world).release("w").settle().having("Admitted")).toEqual([next]);
  });
});

describe("blockAdmission", () => {
  const ready = [condition("PodsReady", true)];
  const queues = [admissionCheck("k"), queue("main", { cpu: 9 }), queue("other", { cpu: 9, checks: ["k"] })];
  const start = (...objects) => unsettled([queues, objects], { waitForPodsReady: { blockAdmission: true } });
  const elsewhere = (options) => holder("late", { queueName: "other", ...options });
  const isAdmitted = (world) => world.settle().having("Admitted").includes("w");
  const BLOCKED = "WaitingForPodsReady: waiting for all admitted workloads to be in PodsReady condition";

  test.each([
    ["nothing holds quota", []],
    ["all are ready", [holder("a", { conditions: ready }), elsewhere({ conditions: ready })]],
    ["the unready one has finished", [elsewhere({ conditions: [condition("Finished", true)] })]],
  ])("goes on when %s", (_name, holders) => {
    expect(isAdmitted(start(holders, workload("w")))).toBe(true);
  });

  test.each([
    ["has no PodsReady", {}, (world) => world.setConditions("late", ...ready)],
    ["has lost it", { conditions: [relapse] }, (world) => world.delete("late")],
    ["only reserves", { admitted: false }, (world) => world.delete("late")],
  ])("waits while one in another queue %s", (_name, options, cure) => {
    const world = start(holder("a", { conditions: ready }), elsewhere(options), workload("w")).settle();
    expect(world.why("w")).toBe(BLOCKED);
    expect(isAdmitted(cure(world))).toBe(true);
  });

  test("one decision claims one Workload, which blocks until its claim is released", () => {
    const world = start(workload("first", { queueName: "other" }), workload("w")).claim();
    expect([[...world.claims.keys()], world.settle().why("w")]).toEqual([["team/first"], BLOCKED]);
    world.claims.clear();
    world.backingOff.add("first");
    expect(isAdmitted(world)).toBe(true);
  });
});

test("past and present admissions add up to the maximum execution time", () => {
  const world = running({}, { maximumExecutionTimeSeconds: 100, status: { accumulatedPastExecutionTimeSeconds: 30 } });
  expect(secondsToWake(world)).toBe(70);
  expect(wake(world).condition("w", "Evicted")).toMatchObject({
    reason: "DeactivatedDueToMaximumExecutionTimeExceeded",
    message: "The workload is deactivated due to exceeding the maximum execution time",
  });
});

test("the time spent admitted is added up when Admitted turns false", () => {
  const world = running()
    .advance(40)
    .setConditions("w", condition("QuotaReserved", false, "PendingEvaluation"));
  expect(world.settle().get("w").status.accumulatedPastExecutionTimeSeconds).toBe(40);
});

test("a finished Workload is deleted only under a retention policy", () => {
  expect(running().finish("w").advance(999_999).settle().get("w")).toBeDefined();
  const world = running({ objectRetentionPolicies: { workloads: { afterFinished: "1h" } } })
    .finish("w")
    .settle();
  expect(secondsToWake(world)).toBe(3600);
  expect(wake(world).get("w")).toBeUndefined();
});
