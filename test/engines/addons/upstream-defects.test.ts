import { describe, expect, test } from "vitest";
import {
  addOn,
  cluster,
  decision,
  deploymentConfig,
  GROUP,
  HASHED,
  MAIN,
  perGroup,
  placement,
  progressive,
  selecting,
} from "./builders.ts";
import { ADD_ON, fleetAddOn, hashOf, upgrading } from "./world.ts";

// Each of these goes otherwise in Open Cluster Management's addon-manager.

const canaryFirst = { mandatoryDecisionGroups: [{ groupIndex: 0 }] };

test("a cluster that joins with an earlier name waits for a slot", () => {
  const hub = upgrading(["bc"], progressive({ maxConcurrency: 1 }))
    .select("abc")
    .settle();
  expect(hub.updating()).toBe("b");
  expect(hub.finish("b").updating()).toBe("ab");
});

test("a cluster that joins after a breach gets nothing", () => {
  const hub = upgrading(["bc"], progressive({ maxConcurrency: 1, progressDeadline: "1m" })).wait(60);
  expect(hub.select("abc").settle().updating()).toBe("b");
});

test("after a mandatory group the window still slides, and the failure budget still holds", () => {
  const limits = { maxConcurrency: 2, maxFailures: 1, progressDeadline: "1m", ...canaryFirst };
  const hub = upgrading(["x", "abcde"], progressive(limits)).finish("x");
  expect(hub.wait(30).finish("b").updating()).toBe("abcx");
  expect(hub.wait(30).updating()).toBe("abcdx");
});

test("a tolerated timeout opens no further group early", () => {
  const hub = upgrading(["a", "b", "c"], perGroup({ maxFailures: 1, progressDeadline: "1m" }));
  expect(hub.wait(60).updating()).toBe("ab");
});

test("a cluster that a later placement takes holds up no group", () => {
  const strategy = perGroup({});
  const hub = upgrading(["ab", "c"], strategy).add(selecting("edge", "b"), fleetAddOn(strategy, { name: "edge" }));
  expect(hub.finish("a").updating()).toBe("ac");
});

test("a failure budget above the number of clusters tolerates them all", () => {
  const hub = upgrading(["abc"], progressive({ maxConcurrency: 1, maxFailures: 10, progressDeadline: "1m" }));
  expect(hub.wait(60).wait(60).updating()).toBe("abc");
});

describe("the reason Failed", () => {
  const failing = () =>
    upgrading(["abc"], progressive({ maxConcurrency: 2 }))
      .fail("a")
      .finish("b");

  test("stays, and counts against the budget at once", () => {
    const hub = failing();
    expect(hub.condition("a", "Progressing").reason).toBe("Failed");
    expect(hub.updating()).toBe("ab");
  });

  test("ends when the cluster completes", () => {
    expect(failing().finish("a").updating()).toBe("abc");
  });

  test("ends when a new config is rolled out", () => {
    expect(failing().add(deploymentConfig("v3")).settle().condition("a", "Progressing").reason).toBe("Progressing");
  });
});

describe("a placement that cannot roll out", () => {
  const groupSize = placement("fleet", { decisionStrategy: { groupStrategy: { clustersPerDecisionGroup: "2" } } });

  test.each([
    ["a quoted number", progressive({ maxConcurrency: "1" }), [], "maxConcurrency: Expected an integer without quotes"],
    ["a bad duration", perGroup({ minSuccessTime: "soon" }), [], "minSuccessTime: Expected a duration"],
    ["a quoted group size", progressive({}), groupSize, "clustersPerDecisionGroup"],
    ["no group index", perGroup({}), decision("fleet", "ab", { index: null, name: "fleet-0" }), "hub/fleet-0"],
  ])("%s shows in its condition, and changes no cluster", (_name, strategy, others, cause) => {
    const hub = upgrading(["ab"], strategy, others);
    expect(hub.progression().conditions).toMatchObject([
      { status: "False", reason: "InvalidRolloutStrategy", message: expect.stringContaining(cause) },
    ]);
    expect(hub.updating("v1")).toBe("ab");
    expect(hub.notes("a")).toEqual([hub.progress()]);
  });

  test("a deleted Placement leaves its clusters installed as they are", async () => {
    const hub = upgrading(["ab"]).delete("Placement/hub/fleet").delete("PlacementDecision/hub/fleet-0");
    await hub.confirmAbsences();
    expect(hub.progression().conditions).toMatchObject([{ status: "False", reason: "PlacementNotFound" }]);
    expect(hub.updating()).toBe("ab");
    expect(hub.notes("a")).toEqual([expect.stringMatching(/^PlacementNotFound: /)]);
  });

  test("it holds up neither the add-on's other placements nor another add-on", () => {
    const other = addOn({ name: "other", placements: [{ name: "fleet" }] });
    const hub = upgrading(["ab"])
      .add(fleetAddOn(undefined, { name: "gone" }), other, deploymentConfig("v3"))
      .settle();
    expect(hub.updating("v3")).toBe("ab");
    expect(hub.condition("ManagedClusterAddOn/a/other", "Configured").status).toBe("True");
  });
});

test("a group after a gap in the indexes is part of the rollout", () => {
  const hub = upgrading(["a", { clusters: "b", index: 5 }], perGroup({}));
  expect([hub.updating("v1"), hub.updating()]).toEqual(["b", "a"]);
  expect(hub.finish("a").updating()).toBe("ab");
});

test("a cluster that was unhealthy before gets the whole deadline", () => {
  const hub = upgrading(["ab"], progressive({ maxConcurrency: 1, progressDeadline: "1m" }));
  hub.delete("ManifestWork/b/deploy").settle().wait(50).finish("a");
  expect(hub.wait(59).progress()).toContain("0 timeout");
  expect(hub.wait(1).progress()).toContain("1 timeout");
});

test("a change to a cluster's annotations spares those set on the installation itself", () => {
  const [own, tier] = [`${GROUP}/v1alpha1-install-namespace`, `${GROUP}/tier`];
  const hub = upgrading(["a"]).patch("a", { metadata: { annotations: { [own]: "agents" } } });
  hub.add(cluster("a", { [tier]: "gold" })).settle();
  expect(hub.get("a").metadata.annotations).toMatchObject({ [own]: "agents", [tier]: "gold" });
  expect(hub.add(cluster("a")).settle().get("a").metadata.annotations).toEqual({ [own]: "agents" });
});

test("naming another config object keeps the last known good one", () => {
  const next = addOn({ defaults: [HASHED], placements: [{ name: "fleet", configs: [{ ...MAIN, name: "next" }] }] });
  const hub = upgrading(["a"]).finish("a").add(deploymentConfig("v3", "next")).patch(ADD_ON, next).settle();
  expect(hub.progression().configReferences).toMatchObject([
    {
      desiredConfig: { name: "next", specHash: hashOf("v3") },
      lastKnownGoodConfig: { name: "main", specHash: hashOf("v2") },
    },
  ]);
});
