import { describe, expect, test } from "vitest";
import { cohort, condition, flavor, holder, queue, resourceGroup, workload } from "./builders.ts";
import { settled, unsettled } from "./world.ts";

const LATER = "2026-01-01T00:00:01Z";
const within = (cpu, policy = "LowerPriority") => queue("main", { cpu, preemption: { withinClusterQueue: policy } });
const member = (name, cpu, preemption = {}, cohortName = "pool") => queue(name, { cpu, cohortName, preemption });
const ANY = { reclaimWithinCohort: "Any" };

describe("within a queue", () => {
  test.each([
    ["Never", { priority: 1 }, {}],
    ["LowerPriority", { priority: 1 }, { held: "InClusterQueue" }],
    ["LowerPriority", { metadata: { creationTimestamp: "2020-01-01T00:00:00Z" } }, {}],
    [
      "LowerOrNewerEqualPriority",
      { metadata: { creationTimestamp: "2020-01-01T00:00:00Z" } },
      { held: "InClusterQueue" },
    ],
    ["LowerOrNewerEqualPriority", {}, {}],
  ])("%s lets %j evict %j", (policy, options, victims) => {
    expect(settled([within(1, policy), holder("held"), workload("w", options)]).victims()).toEqual(victims);
  });

  const ladder = [1, 2, 4, 3].map((cpu, n) => holder(`p${n + 1}`, { cpu, priority: n + 1 }));

  test.each([
    ["spares those that are not needed", ladder, { cpu: 5, priority: 9 }, ["p1", "p3"]],
    ["evicts nobody in vain", ladder, { cpu: 4, priority: 3 }, []],
    [
      "takes the later reservation",
      [holder("a", { cpu: 5 }), holder("b", { cpu: 5, since: LATER })],
      { priority: 1 },
      ["b"],
    ],
    [
      "waits for one that is evicted already",
      [holder("a", { cpu: 5 }), holder("b", { cpu: 5, priority: 1, conditions: [condition("Evicted", true)] })],
      { priority: 2 },
      [],
    ],
    ["shrinks to what its victims make room for", ladder, { count: 9, minCount: 2, priority: 3 }, ["p1", "p2"]],
  ])("%s", (_name, holders, options, victims) => {
    expect(Object.keys(settled([within(10), holders, workload("w", options)]).victims())).toEqual(victims);
  });

  test("admits only after the release, ahead of a higher priority that came meanwhile", () => {
    const world = settled([within(2), holder("low", { cpu: 2 }), workload("w", { cpu: 2, priority: 1 })]);
    expect(world.why("w")).toMatch(
      /^WaitingForPreemptedWorkloads: .*2 more needed\. Pending the preemption of 1 workload\(s\)$/,
    );
    expect(world.condition("low", "Evicted").message).toBe(
      "Preempted to accommodate a workload (UID: uid-w, JobUID: UNKNOWN) due to prioritization in the ClusterQueue; " +
        "preemptor path: /main; preemptee path: /main",
    );
    expect(world.notes("low")).toEqual([expect.stringMatching(/^WaitingForRelease/)]);

    const { writes } = world
      .add(workload("later", { priority: 9 }))
      .release("low")
      .decide();
    expect(writes.filter(({ spends }) => spends).map(({ target }) => target.name)).toEqual(["w"]);
  });

  test("an eviction is a claim, and is not repeated while it is open", () => {
    const world = unsettled([within(2), holder("a"), holder("b"), workload("w", { priority: 1 })]).claim();
    expect([...world.claims]).toEqual([["team/a", { kind: "evict", reason: "Preempted", preemptor: "uid-w" }]]);
    expect(world.decide().writes.filter(({ spends }) => spends)).toEqual([]);
  });

  test("evicts nobody while a victim's own admission is only claimed", () => {
    const world = unsettled([within(2), holder("a"), workload("b")]).claim();
    expect(
      world
        .add(workload("w", { cpu: 2, priority: 1 }))
        .settle()
        .victims(),
    ).toEqual({});
  });

  test("makes do with its first victim when another turns up in an earlier flavor", () => {
    const main = queue("main", {
      resourceGroups: [resourceGroup({ standard: { cpu: 1 }, spare: { cpu: 1 } })],
      preemption: { withinClusterQueue: "LowerPriority" },
      flavorFungibility: { whenCanPreempt: "MayStopSearch" },
    });
    const holders = [holder("a", { priority: 5 }), holder("b", { usage: { spare: { cpu: 1 } } })];
    const world = settled([flavor("spare"), main, holders, workload("w", { priority: 1 })]);
    world.patch("a", { spec: { priority: 0 } }).settleEvictions();
    expect([world.having("Admitted"), world.having("Evicted")]).toEqual([["a", "w"], ["b"]]);
  });

  test.each([
    ["TryNextFlavor", {}],
    ["MayStopSearch", { held: "InClusterQueue" }],
  ])("with whenCanPreempt %s and room in the second flavor, evicts %j", (whenCanPreempt, victims) => {
    const main = queue("main", {
      resourceGroups: [resourceGroup({ standard: { cpu: 1 }, spare: { cpu: 1 } })],
      preemption: { withinClusterQueue: "LowerPriority" },
      flavorFungibility: { whenCanPreempt },
    });
    expect(settled([flavor("spare"), main, holder("held"), workload("w", { priority: 1 })]).victims()).toEqual(victims);
  });
});

describe("within a cohort", () => {
  const guest = (name, options) => holder(name, { queueName: "guest", cpu: 2, ...options });
  const RECLAIMED = "InCohortReclamation";

  test.each([
    ["Any takes quota back from any priority", ANY, { priority: 9 }, { g: RECLAIMED }],
    ["LowerPriority spares an equal one", { reclaimWithinCohort: "LowerPriority" }, {}, {}],
    ["LowerPriority takes a lower one", { reclaimWithinCohort: "LowerPriority" }, { priority: -1 }, { g: RECLAIMED }],
  ])("%s", (_name, policy, options, victims) => {
    const modest = [member("modest", 1), holder("m", { queueName: "modest", priority: -9 })];
    const world = settled([member("main", 2, policy), member("guest", 0), modest, guest("g", options), workload("w")]);
    expect(world.victims()).toEqual(victims);
  });

  test("a borrower goes before the queue's own lower priority", () => {
    const main = member("main", 4, { ...ANY, withinClusterQueue: "LowerPriority" });
    const world = settled([
      main,
      member("guest", 0),
      holder("own", { cpu: 2, priority: -1 }),
      guest("g"),
      workload("w", { cpu: 2 }),
    ]);
    expect(world.victims()).toEqual({ g: RECLAIMED });
    expect(world.condition("g", "Preempted").message).toContain(
      "preemptor path: /pool/main; preemptee path: /pool/guest",
    );
  });

  test("a queue yields no more once it has stopped borrowing", () => {
    const others = [
      member("guest", 2),
      guest("g1"),
      guest("g2"),
      member("other", 0),
      holder("o", { queueName: "other", cpu: 2, priority: 5 }),
    ];
    expect(settled([member("main", 4, ANY), others, workload("w", { cpu: 4 })]).victims()).toEqual({
      g1: RECLAIMED,
      o: RECLAIMED,
    });
  });

  test("an inactive queue yields nobody", () => {
    const stopped = queue("guest", { cpu: 0, cohortName: "pool", stopPolicy: "Hold" });
    expect(settled([member("main", 2, ANY), stopped, guest("g"), workload("w")]).victims()).toEqual({});
  });

  test.each([
    [{}, {}],
    [{ policy: "LowerPriority", maxPriorityThreshold: 9 }, {}],
    [{ policy: "LowerPriority", maxPriorityThreshold: 10 }, { g: "InCohortReclaimWhileBorrowing" }],
  ])("a borrower with borrowWithinCohort %j evicts %j", (borrowWithinCohort, victims) => {
    const queues = [cohort("pool", { cpu: 2 }), member("main", 0, { ...ANY, borrowWithinCohort }), member("guest", 0)];
    expect(settled([queues, guest("g", { priority: 10 }), workload("w", { priority: 99 })]).victims()).toEqual(victims);
  });

  test("a borrower takes back what its own branch of the tree owns", () => {
    const tree = [cohort("left", { parentName: "pool", cpu: 2 }), member("main", 0, ANY, "left"), member("guest", 0)];
    expect(settled([tree, guest("g", { priority: 9 }), workload("w")]).victims()).toEqual({ g: RECLAIMED });
  });

  const competitors = [
    member("a", 2, ANY),
    member("b", 2, ANY),
    member("guest", 0),
    ["a", "b"].map((name) => workload(name, { queueName: name, cpu: 2 })),
  ];

  test("two heads share a victim that is large enough", () => {
    const world = settled([competitors, guest("g", { cpu: 4 })]);
    expect(world.why("b")).toMatch(/^WaitingForPreemptedWorkloads: .*overlapping.*will fit/);
    expect(world.release("g").settle().having("Admitted")).toEqual(["a", "b"]);
  });

  test("or the second finds another", () => {
    expect(settled([competitors, guest("g1"), guest("g2")]).victims()).toEqual({ g1: RECLAIMED, g2: RECLAIMED });
  });

  test("nobody is admitted into quota that a victim still holds", () => {
    const main = member("main", 10, { withinClusterQueue: "LowerPriority" });
    const guests = [
      ["a", 3],
      ["b", 2],
    ].map(([name, cpu]) => [member(name, 0), workload(name, { queueName: name, cpu })]);
    const world = settled([main, holder("low", { cpu: 6 }), workload("w", { cpu: 5, priority: 1 }), guests]);
    expect(world.having("QuotaReserved")).toEqual(["a", "low"]);
  });

  test("what a victim gives up goes to its preemptor, though another Workload is tried first", () => {
    const borrower = member("main", 0, { ...ANY, borrowWithinCohort: { policy: "LowerPriority" } });
    const others = [member("guest", 0), guest("g"), member("other", 0)];
    const world = settled([cohort("pool", { cpu: 2 }), borrower, others, workload("w", { cpu: 2, priority: 1 })]);
    world.add(workload("urgent", { queueName: "other", priority: 9 })).release("g");
    expect(world.settle().having("Admitted")).toEqual(["w"]);
  });

  const often = (count) => ({ schedulingStats: { evictions: [{ reason: "Preempted", underlyingCause: "", count }] } });
  const by = (uid) => [{ ...condition("Preempted", false), message: `Previously: Preempted (UID: ${uid}, JobUID: 1)` }];

  test.each([
    ["yields to a newcomer", { status: often(3), conditions: by("other") }, {}, ["g"]],
    ["does not yield to its last preemptor again", { status: often(3), conditions: by("uid-w") }, {}, []],
    ["does not yield to another such", { status: often(3) }, { status: often(3) }, []],
    ["yields to another such of higher priority", { status: often(3) }, { status: often(3), priority: 1 }, ["g"]],
  ])("one that was preempted three times %s", (_name, held, pending, victims) => {
    const world = settled([member("main", 2, ANY), member("guest", 0), guest("g", held), workload("w", pending)]);
    expect(Object.keys(world.victims())).toEqual(victims);
  });

  test.each([
    ["BorrowingOverPreemption", {}],
    ["PreemptionOverBorrowing", { held: "InClusterQueue" }],
  ])("%s evicts %j", (preference, victims) => {
    const main = queue("main", {
      cohortName: "pool",
      resourceGroups: [resourceGroup({ standard: { cpu: 1 }, spare: { cpu: 0 } })],
      preemption: { withinClusterQueue: "LowerPriority" },
      flavorFungibility: { whenCanBorrow: "TryNextFlavor", preference },
    });
    const pool = cohort("pool", { resourceGroups: [resourceGroup({ spare: { cpu: 1 } })] });
    expect(settled([flavor("spare"), pool, main, holder("held"), workload("w", { priority: 1 })]).victims()).toEqual(
      victims,
    );
  });
});
