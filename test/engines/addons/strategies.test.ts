import { describe, expect, test } from "vitest";
import { deploymentConfig, perGroup, placement, progressive } from "./builders.ts";
import { ADD_ON, fleetAddOn, upgrading, world } from "./world.ts";

const CANARY = { clusters: "xy", group: "canary" };
const canaryFirst = { mandatoryDecisionGroups: [{ groupName: "canary" }] };
const groupsOf = (size) =>
  placement("fleet", { decisionStrategy: { groupStrategy: { clustersPerDecisionGroup: size } } });

test.each([
  ["All ignores groups and limits", ["ab", "cd"], { type: "All", all: { maxFailures: "1" } }, "abcd"],
  ["Progressive goes by name, across groups", ["cd", "ab"], progressive({ maxConcurrency: 3 }), "abc"],
  ["a percentage rounds up", ["abcd"], progressive({ maxConcurrency: "30%" }), "ab"],
  ["no limit is all", ["abcd"], progressive({}), "abcd"],
  ["0% is all", ["abcd"], progressive({ maxConcurrency: "0%" }), "abcd"],
  ["a mandatory group goes whole", ["ab", CANARY], progressive({ maxConcurrency: 1, ...canaryFirst }), "xy"],
  ["a mandatory group by index", ["ab", "cd"], perGroup({ mandatoryDecisionGroups: [{ groupIndex: 1 }] }), "cd"],
  ["an unknown mandatory group is ignored", ["ab"], progressive({ maxConcurrency: 1, ...canaryFirst }), "a"],
  [
    "groups go by index as a number",
    [
      { clusters: "a", index: 10 },
      { clusters: "b", index: 9 },
    ],
    perGroup({}),
    "b",
  ],
])("%s", (_name, groups, strategy, updating) => {
  expect(upgrading(groups, strategy).updating()).toBe(updating);
});

test("with no limit of its own, Progressive takes the Placement's group size", () => {
  expect(upgrading(["abcd"], progressive({}), groupsOf(3)).updating()).toBe("abc");
  expect(upgrading(["abcd"], progressive({ maxConcurrency: 1 }), groupsOf(3)).updating()).toBe("a");
});

test("a percentage of slots is of the clusters outside mandatory groups", () => {
  const hub = upgrading([CANARY, "abcd"], progressive({ maxConcurrency: "50%", ...canaryFirst }));
  expect(hub.finish("x", "y").updating()).toBe("abxy");
});

test("a group's failure budget is a share of that group", () => {
  const hub = upgrading(["abcd", "ef", "g"], perGroup({ maxFailures: "50%" }));
  expect(hub.fail("a").fail("b").finish("c", "d").updating()).toBe("abcdef");
  expect(hub.fail("e").fail("f").updating()).toBe("abcdef");
});

test("a mandatory group tolerates no failure", () => {
  const hub = upgrading([CANARY, "ab"], progressive({ maxFailures: "100%", ...canaryFirst }));
  expect(hub.fail("x").finish("y").updating()).toBe("xy");
  expect(hub.finish("x").updating()).toBe("abxy");
});

test("a new config lifts a halt, and starts from the first cluster", () => {
  const hub = upgrading(["abc"], progressive({ maxConcurrency: 1 }))
    .finish("a")
    .fail("b");
  expect(hub.add(deploymentConfig("v3")).settle().updating("v3")).toBe("a");
});

describe("a first install", () => {
  /** Only the later two creations have landed. */
  function halfInstalled() {
    const hub = world([deploymentConfig("v2"), placement("fleet"), fleetAddOn(progressive({ maxConcurrency: 2 }))]);
    const others = () => hub.decide().writes.filter(({ target }) => target.namespace !== "a");
    hub.select("abc").carryOut(others());
    return hub.carryOut(others());
  }

  test("goes by name, whichever installation is created first", () => {
    const hub = halfInstalled();
    expect(hub.notes("c")).toEqual([expect.stringMatching(/held by b, a \(not installed\)\.$/)]);
    expect(hub.settle().updating()).toBe("ab");
  });

  test.each([
    ["its creation is refused", (hub) => hub.backingOff.add(hub.subjectOf("a"))],
    ["it is not registered", (hub) => hub.delete("ManagedCluster/a")],
  ])("keeps no slot for a cluster if %s", (_name, change) => {
    const hub = halfInstalled();
    change(hub);
    expect(hub.carryOut().updating()).toBe("bc");
  });
});

describe("clocks", () => {
  test("a deadline sets one timer, and frees the slot when it passes", () => {
    const hub = upgrading(["abc"], progressive({ maxConcurrency: 1, maxFailures: 1, progressDeadline: "1m" }));
    expect(hub.decide().wakeAt).toBe(hub.now + 60_000);
    expect(hub.wait(59).updating()).toBe("a");
    expect(hub.wait(1).updating()).toBe("ab");
    expect(hub.wait(60).decide().wakeAt).toBeUndefined();
  });

  test("a finished cluster keeps its slot while it soaks", () => {
    const hub = upgrading(["ab"], progressive({ maxConcurrency: 1, minSuccessTime: "1h" }))
      .wait(30)
      .finish("a");
    expect(hub.decide().wakeAt).toBe(hub.now + 3_600_000);
    expect(hub.wait(3599).updating()).toBe("a");
    expect(hub.wait(1).updating()).toBe("ab");
  });

  test("one that had failed soaks from its recovery", () => {
    const hub = upgrading(["ab"], progressive({ maxConcurrency: 1, minSuccessTime: "1m" })).fail("a");
    expect(hub.wait(600).finish("a").wait(59).updating()).toBe("a");
    expect(hub.wait(1).updating()).toBe("ab");
  });

  test("one that turns unhealthy keeps its slot, and soaks afresh when it recovers", () => {
    const hub = upgrading(["ab"], progressive({ maxConcurrency: 1, minSuccessTime: "1m" })).finish("a");
    expect(hub.delete("ManifestWork/a/deploy").settle().wait(600).updating()).toBe("a");
    expect(hub.finish("a").wait(59).updating()).toBe("a");
    expect(hub.wait(1).updating()).toBe("ab");
  });
});

describe("slots are claims", () => {
  const atV3 = () =>
    upgrading(["bcd"], progressive({ maxConcurrency: 1 }))
      .add(deploymentConfig("v3"))
      .carryOut();

  test("an open claim holds its slot, even against a cluster with an earlier name", () => {
    const hub = atV3().claim().select("abcd").settle();
    expect(hub.updating("v3")).toBe("");
    expect(hub.notes("a")[0]).toContain("Slots are held by b.");
  });

  test("a slot is not given again until the finish is seen", () => {
    const { writes } = upgrading(["ab"], progressive({ maxConcurrency: 1 }))
      .deploy("a")
      .decide();
    expect(writes.map(({ target, spends }) => [target.namespace, spends])).toEqual([["a", undefined]]);
  });

  test("no hash is rolled out before the add-on's own status has it", () => {
    const { writes } = upgrading(["ab"]).add(deploymentConfig("v3")).decide();
    expect(writes.map(({ resource }) => resource.kind)).toEqual(["ClusterManagementAddOn"]);
  });

  test("a cluster whose writes are refused is passed over", () => {
    const hub = atV3();
    hub.backingOff.add(hub.subjectOf("b"));
    expect(hub.settle().updating("v3")).toBe("c");
  });

  test("an unreadable installation keeps its slot, and one that waits is passed over", () => {
    const hub = upgrading(["abcd"], progressive({ maxConcurrency: 2 }));
    for (const name of "ac") hub.patch(name, { spec: { configs: "garbled" } });
    expect(hub.settle().updating()).toBe("ab");
    expect(hub.finish("b").updating()).toBe("abd");
  });

  test("so does one that was already unreadable when it was first listed", () => {
    const hub = upgrading(["abcd"], progressive({ maxConcurrency: 2 }));
    hub.patch("a", { spec: { configs: "garbled" } });
    const { writes } = hub.decide((facts) => facts.filter(({ metadata }) => metadata.namespace !== "a"));
    expect(writes.filter(({ spends }) => spends !== undefined)).toEqual([]);
  });
});

describe("a waiting cluster's note", () => {
  test("names the clusters that hold the slots", () => {
    expect(
      upgrading(["abc"], progressive({ maxConcurrency: 2, minSuccessTime: "1m" }))
        .finish("a")
        .notes("c"),
    ).toEqual([
      "WaitingForSlot: No slot is free in placement hub/fleet, which updates 2 at a time. Slots are held by a (soaking), b.",
    ]);
  });

  test("names the group that goes first", () => {
    expect(upgrading([CANARY, "a"], perGroup(canaryFirst)).finish("x").notes("a")).toEqual([
      "WaitingForGroup: The group canary of placement hub/fleet goes first. It waits for y.",
    ]);
  });

  test("names the failures that halted the rollout", () => {
    const hub = upgrading(["abc"], progressive({ maxConcurrency: 2, progressDeadline: "1m" }))
      .fail("b")
      .wait(60);
    expect(hub.notes("c")).toEqual([expect.stringMatching(/^RolloutHalted: .* a \(timed out\), b \(failed\)\.$/)]);
  });

  test("far back among those that wait, it does not change with each step, and points to the add-on's", () => {
    const clusters = Array.from({ length: 40 }, (_, index) => `c${index + 10}`);
    const hub = upgrading([{ clusters }], progressive({ maxConcurrency: 12 }));
    const before = hub.notes("c49");
    expect(hub.finish("c10").notes("c49")).toEqual(before);
    expect(before).toEqual([expect.stringContaining(`The note on ${ADD_ON} names the clusters.`)]);
    expect(hub.notes(ADD_ON)).toContainEqual(expect.stringMatching(/held by c11, .*, c20 and 2 more\.$/));
  });
});

test("telling a cluster that it waits has low priority, unlike new configs and a completion", () => {
  const hub = upgrading(["abc"], progressive({ maxConcurrency: 1 }));
  const lowPriority = () =>
    hub
      .decide()
      .writes.flatMap(({ target, isLowPriority }) => (target.namespace ? [[target.namespace, isLowPriority]] : []));
  hub.deploy("a");
  expect(lowPriority()).toEqual([["a", false]]);
  hub.carryOut();
  expect(lowPriority()).toEqual([["b", false]]);

  hub.settle().select("abcd");
  hub.carryOut();
  expect(lowPriority()).toEqual([["d", true]]);
});
