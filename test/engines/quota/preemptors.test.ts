import { describe, expect, test } from "vitest";
import { cohort, flavor, holder, podSet, queue, resourceGroup, workload } from "./builders.ts";
import { settled, unsettled } from "./world.ts";

const LOWER = { withinClusterQueue: "LowerPriority" };
const many = (build, name, count, options = {}) =>
  Array.from({ length: count }, (_, n) => build(`${name}${n}`, options));
const claims = (world, kind) =>
  world.decide().writes.flatMap((one) => (one.spends?.kind === kind ? one.target.name : []));
const twoFlavors = (cpu, spec = {}) => [
  ["new", "old"].map((card) => flavor(card, { nodeLabels: { card } })),
  queue("main", { resourceGroups: [resourceGroup({ new: { cpu }, old: { cpu } })], preemption: LOWER, ...spec }),
];
const on = (card) => ({ pod: { nodeSelector: { card } } });

describe("while a victim is slow to stop", () => {
  const waiting = (spec) =>
    settled([
      twoFlavors(4, spec),
      holder("slow", { usage: { new: { cpu: 4 } } }),
      workload("urgent", { cpu: 2, priority: 5, ...on("new") }),
    ]);

  test.each([
    ["BestEffortFIFO", on("old"), ["aside", "slow"]],
    ["BestEffortFIFO", { priority: 1 }, ["aside", "slow"]],
    ["StrictFIFO", on("old"), ["slow"]],
  ])("under %s, one with %j that fits in another flavor leaves %j admitted", (queueingStrategy, options, admitted) => {
    const world = waiting({ queueingStrategy }).add(workload("aside", options));
    expect(world.settle().having("Admitted")).toEqual(admitted);
  });

  test("what the first victim released is kept for the preemptor, and only what is left over goes to others", () => {
    const holders = [holder("quick", { cpu: 3 }), holder("slow", { cpu: 3 })];
    const world = settled([
      queue("main", { cpu: 6, preemption: LOWER }),
      holders,
      workload("w", { cpu: 5, priority: 1 }),
    ]);
    world
      .release("quick")
      .add(workload("large", { cpu: 2, priority: -1 }), many(workload, "small", 2, { priority: -1 }));
    expect(world.settle().having("Admitted")).toEqual(["slow", "small0"]);
    expect(world.release("slow").settle().having("Admitted")).toEqual(["small0", "w"]);
  });

  test("a preemptor whose own victim has stopped does not wait for it", () => {
    const holders = [holder("slow"), holder("quick", { priority: 1 })];
    const world = settled([
      queue("main", { cpu: 2, preemption: LOWER }),
      holders,
      many(workload, "w", 2, { priority: 2 }),
    ]);
    expect(world.release("quick").settle().having("Admitted")).toEqual(["slow", "w1"]);
  });

  test("a queue takes back its own quota from a preemptor that would borrow it", () => {
    const borrower = queue("main", { cpu: 2, cohortName: "pool", preemption: LOWER });
    const owner = queue("owner", { cpu: 2, cohortName: "pool", preemption: { reclaimWithinCohort: "Any" } });
    const world = settled([borrower, owner, holder("slow", { cpu: 2 }), workload("w", { cpu: 4, priority: 1 })]);
    expect(
      world
        .add(workload("own", { queueName: "owner" }))
        .settle()
        .having("Admitted"),
    ).toEqual(["own", "slow"]);
  });
});

describe("preemptors of one queue", () => {
  const crowd = (count, spec = {}, settings = {}) =>
    unsettled(
      [
        queue("main", { cpu: count + 1, preemption: LOWER, ...spec }),
        many(holder, "low", count + 1),
        many(workload, "high", count, { priority: 1 }),
      ],
      settings,
    );

  test.each([
    ["BestEffortFIFO", {}],
    ["StrictFIFO", {}],
    ["BestEffortFIFO", { fairSharing: {} }],
  ])("evict together and are admitted together under %s with %j", (queueingStrategy, settings) => {
    const world = crowd(50, { queueingStrategy }, settings);
    expect(claims(world, "evict")).toHaveLength(50);
    for (const name of world.settle().having("Evicted")) world.release(name);
    expect([claims(world, "admit").length, claims(world, "evict")]).toEqual([50, []]);
  });

  test("are admitted in order under StrictFIFO", () => {
    const main = twoFlavors(1, { queueingStrategy: "StrictFIFO" });
    const holders = ["new", "old"].map((card) => holder(card, { usage: { [card]: { cpu: 1 } } }));
    const pending = ["new", "old"].map((card) => workload(`for-${card}`, { priority: 1, ...on(card) }));
    const world = settled([main, holders, pending]);
    expect(claims(world.release("old"), "admit")).toEqual([]);
    expect(claims(world.settle().release("new"), "admit")).toEqual(["for-new", "for-old"]);
  });

  test("go a hundred to a decision", () => {
    const world = crowd(101);
    expect(claims(world, "evict")).toHaveLength(100);
    expect(claims(world.carryOut(world.decide().writes), "evict")).toHaveLength(1);
  });

  test("go one at a time where admissions wait for pods", () => {
    expect(claims(crowd(2, {}, { waitForPodsReady: { blockAdmission: true } }), "evict")).toHaveLength(1);
  });

  test("share a victim that is large enough", () => {
    const holders = [holder("large", { cpu: 2 }), holder("other", { priority: 1 })];
    const world = settled([
      queue("main", { cpu: 3, preemption: LOWER }),
      holders,
      many(workload, "w", 2, { priority: 2 }),
    ]);
    expect([world.settleEvictions().having("Admitted"), world.having("Evicted")]).toEqual([
      ["other", "w0", "w1"],
      ["large"],
    ]);
  });
});

describe("a victim stays with its preemptor", () => {
  // The first may use either flavor, and has its victim in the second, since the one in the first outranks it.
  const contest = () => {
    const holders = [
      many(holder, "new", 2, { usage: { new: { cpu: 1 } }, priority: 3, podSets: [podSet(on("new"))] }),
      many(holder, "old", 2, { usage: { old: { cpu: 1 } } }),
    ];
    return settled([twoFlavors(2), holders, workload("either", { priority: 2 })])
      .advance(5)
      .add(workload("pinned", { priority: 9, ...on("new") }));
  };

  test.each([[["new0", "old0"]], [["new0"]], [["old0"]]])("when %j are released first", (released) => {
    const world = contest().settle();
    for (const name of released) world.release(name);
    expect(world.settleEvictions().having("Evicted")).toEqual(["new0", "old0"]);
    expect(world.having("Admitted")).toEqual(["either", "new1", "old1", "pinned"]);
    expect(world.events.filter(({ reason }) => reason === "Preempted")).toHaveLength(2);
  });

  test("while its eviction is only claimed", () => {
    const holders = [holder("low"), holder("middle", { priority: 3 })];
    const world = unsettled([queue("main", { cpu: 2, preemption: LOWER }), holders, workload("w", { priority: 2 })]);
    world.claim().add(workload("urgent", { priority: 9 }));
    expect(claims(world, "evict")).toEqual(["middle"]);
  });

  test("until that is deleted, and then serves another", () => {
    const world = settled([
      queue("main", { cpu: 2, preemption: LOWER }),
      many(holder, "low", 2),
      workload("w", { priority: 1 }),
    ]);
    expect(
      world
        .delete("w")
        .add(workload("next", { priority: 1 }))
        .settleEvictions()
        .having("Evicted"),
    ).toEqual(["low0"]);
  });
});

describe("with fair sharing", () => {
  const FAIR = { fairSharing: {} };
  const ALL = { withinClusterQueue: "LowerPriority", reclaimWithinCohort: "Any" };
  const team = (name, preemption = ALL, weight = 1) =>
    queue(name, { cpu: 0, cohortName: "pool", preemption, fairSharing: { weight } });

  test("a victim of its own that is spared does not justify the preemption of another queue's", () => {
    const holders = [holder("small", { cpu: 2 }), holder("theirs", { queueName: "b", cpu: 6 })];
    const objects = [cohort("pool", { cpu: 10 }), team("main"), team("b"), holders];
    const world = settled([objects, workload("large", { cpu: 5, priority: 1 })], FAIR);
    expect(world.victims()).toEqual({});
  });

  test("candidates that were refused are looked at again once its own victims have lowered its share", () => {
    // Its own branch is the last to be reached, since a cohort wins a tie. Until then 5 is above the 4 that is left.
    const tree = [cohort("pool", { cpu: 8 }), cohort("right", { parentName: "pool" }), team("main")];
    const theirs = [queue("b", { cpu: 0, cohortName: "right" }), many(holder, "b", 6, { queueName: "b" })];
    const pending = workload("w", { cpu: 4, priority: 1 });
    const settings = { fairSharing: { preemptionStrategies: ["LessThanOrEqualToFinalShare"] } };
    expect(settled([tree, theirs, many(holder, "own", 2), pending], settings).victims()).toEqual({
      b0: "InCohortFairSharing",
      b1: "InCohortFairSharing",
      own0: "InClusterQueue",
      own1: "InClusterQueue",
    });
  });

  const BY_PRIORITY = { reclaimWithinCohort: "LowerPriority" };

  test.each([
    ["goes to a lower share that would otherwise evict another", BY_PRIORITY, 1, "newcomer"],
    ["goes to a lower share that needs all of it", {}, 2, "newcomer"],
    ["stays with the preemptor if a lower share would leave half of it idle", {}, 1, "w"],
  ])("freed quota %s", (_name, preemption, cpu, winner) => {
    const teams = [team("main", BY_PRIORITY), team("old"), team("heavy", preemption, 3)];
    const holders = [many(holder, "o", 4, { queueName: "old", cpu: 2 }), holder("m", { cpu: 4, priority: 9 })];
    const pending = workload("w", { cpu: 2, priority: 9 });
    const world = settled([cohort("pool", { cpu: 12 }), teams, holders, pending], FAIR);
    world.add(workload("newcomer", { queueName: "heavy", cpu, priority: 9 })).settleEvictions();
    expect(world.having("Admitted")).toEqual(["m", "o1", "o2", "o3", winner].sort());
  });
});
