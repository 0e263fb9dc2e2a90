import { describe, expect, test } from "vitest";
import { addons } from "#engines/addons/index.ts";
import { readObjectRef } from "#journal/names.ts";
import { defaultController } from "#runtime/scopes.ts";
import {
  cluster,
  condition,
  decision,
  deploymentConfig,
  installation,
  MAIN,
  progressive,
  selecting,
} from "./builders.ts";
import { ADD_ON, fleetAddOn, upgrading } from "./world.ts";

const FLEET = "Placement/hub/fleet";
const ONE_BY_ONE = progressive({ maxConcurrency: 1 });
const counting = (numberOfSelectedClusters) => ({ status: { numberOfSelectedClusters } });

/** A first live read has lacked b, and the second is due. */
async function afterOneRead() {
  const hub = await upgrading(["ab"], ONE_BY_ONE).select("a").runTasks();
  return hub.advance(5);
}

describe("uninstalling", () => {
  test("takes two live reads five seconds apart, and leaves no saved progress", async () => {
    const hub = await upgrading(["ab"]).select("a").runTasks();
    expect(hub.advance(4.9).decide().tasks).toEqual([]);
    expect(hub.installed()).toBe("ab");
    expect(hub.notes("b")).toEqual([expect.stringMatching(/^Leaving: /)]);
    await hub.advance(0.1).runTasks();
    expect(hub.installed()).toBe("a");
    expect(hub.savedProgress).toEqual(new Map());
  });

  test("a cluster that appears in another PlacementDecision stays, and its saved progress goes", async () => {
    const hub = await (await afterOneRead()).select("b", { name: "fleet-next" }).runTasks();
    expect(hub.installed()).toBe("ab");
    expect(hub.savedProgress).toEqual(new Map());
  });

  test.each([
    ["the cluster is on another page", (hub) => hub.select("b", { name: "fleet-next" })],
    ["the Placement is gone", (hub) => hub.delete(FLEET)],
    ["the Placement counts a cluster that no page lists", (hub) => hub.patch(FLEET, counting(2))],
    ["the strategy is Manual", (hub) => hub.patch(ADD_ON, { spec: { installStrategy: { type: "Manual" } } })],
    ["a new placement selects it", (hub) => hub.add(selecting("edge", "b"), fleetAddOn(undefined, { name: "edge" }))],
    ["the installation is another one", (hub) => hub.delete("b").add(installation("b"))],
  ])("nothing is deleted if, unknown to the snapshot, %s", async (_name, change) => {
    const hub = await afterOneRead();
    const { tasks } = hub.decide();
    await change(hub).runTasks(tasks);
    expect(hub.installed()).toBe("ab");
  });

  test("a read of an earlier installation does not count for a new one", async () => {
    const hub = await (await afterOneRead()).delete("b").add(installation("b")).runTasks();
    expect(hub.installed()).toBe("ab");
  });

  test("a list that fails is no absence", async () => {
    const hub = await afterOneRead();
    const list = async () => ({ ok: false, status: 503, message: "503 Service Unavailable" });
    await expect(hub.runTasks(undefined, { list })).rejects.toThrow("cannot list the decisions of hub/fleet: 503");
    expect(hub.installed()).toBe("ab");
  });

  test("an installation that cannot be deleted holds up no rollout", async () => {
    const hub = await afterOneRead();
    const write = async () => ({ ok: false, status: 403, message: "403 Forbidden" });
    await expect(hub.runTasks(undefined, { write })).rejects.toThrow("403 Forbidden");
    expect(hub.add(deploymentConfig("v3")).settle().updating("v3")).toBe("a");
  });

  test("a Placement that is being deleted uninstalls nothing, and holds up no other", async () => {
    const hub = upgrading(["a"]).add(cluster("b"), selecting("edge", "b"), fleetAddOn(ONE_BY_ONE, { name: "edge" }));
    hub
      .patch(FLEET, counting(1))
      .settle()
      .patch("Placement/hub/edge", { metadata: { finalizers: ["example.com/hold"] } });
    await hub.delete("Placement/hub/edge").delete("PlacementDecision/hub/edge-0").confirmAbsences();
    expect(hub.add(deploymentConfig("v3")).settle().updating("v3")).toBe("a");
    expect([hub.installed(), hub.decide().tasks, hub.savedProgress.size]).toEqual(["ab", [], 0]);
  });
});

describe("a Placement that selects nobody", () => {
  const reporting = (...conditions) => ({ status: { conditions } });

  test.each([
    condition("PlacementMisconfigured", "Misconfigured"),
    condition("PlacementSatisfied", "NoManagedClusterSetBindings", "False"),
    condition("PlacementSatisfied", "NoIntersection", "False"),
  ])("for the reason $reason uninstalls nothing until it is repaired", async (fault) => {
    const hub = await upgrading(["ab"]).patch(FLEET, reporting(fault)).select("").confirmAbsences();
    expect(hub.installed()).toBe("ab");
    expect(hub.notes(ADD_ON)).toContainEqual(expect.stringMatching(/^PlacementMisconfigured: Placement hub\/fleet/));
    hub.patch(FLEET, reporting(condition("PlacementSatisfied", "NoManagedClusterMatched", "False")));
    expect((await hub.confirmAbsences()).installed()).toBe("");
  });

  test("uninstalls nothing if only the live read shows its fault", async () => {
    const hub = await afterOneRead();
    const { tasks } = hub.decide();
    await hub.patch(FLEET, reporting(condition("PlacementMisconfigured", "Misconfigured"))).runTasks(tasks);
    expect(hub.installed()).toBe("ab");
  });
});

describe("an uninstall from many clusters", () => {
  const ALL = "abcdefghijklmnopqrstuv";
  const allowing = (count) => ({ metadata: { annotations: { "tender.dev/allow-uninstall": count } } });

  test.each([
    ["10 of 10 goes ahead", 10, 0, 0],
    ["11 of 11 is held", 11, 0, 11],
    ["11 of 22 goes ahead", 22, 11, 11],
    ["12 of 22 is held", 22, 10, 22],
  ])("%s", async (_name, before, selected, after) => {
    const hub = await upgrading([ALL.slice(0, before)])
      .select(ALL.slice(0, selected))
      .confirmAbsences();
    expect(hub.installed()).toBe(ALL.slice(0, after));
  });

  test("goes ahead with the annotation that explain names, which serves only once", async () => {
    const hub = await upgrading([ALL]).select("a").confirmAbsences();
    const { state, remedies } = defaultController(addons).reporting.explain(
      hub.statusView(),
      readObjectRef(ADD_ON),
      () => true,
    );
    expect([state, remedies[1]]).toEqual([
      "UninstallHeld",
      expect.stringMatching(/ app tender.dev\/allow-uninstall=21$/),
    ]);
    expect((await hub.patch(ADD_ON, allowing("20")).confirmAbsences()).installed()).toBe(ALL);
    expect((await hub.patch(ADD_ON, allowing("21")).settle().confirmAbsences()).installed()).toBe("a");
    expect((await hub.select(ALL).settle().select("a").confirmAbsences()).installed()).toBe(ALL);
  });

  test("counts an unreadable installation, and so says that it is held", () => {
    const hub = upgrading([ALL.slice(0, 12)]).patch("b", { spec: { configs: "garbled" } });
    const { tasks, notes } = hub.select("a").decide();
    expect([tasks, notes.some(({ reason }) => reason === "UninstallHeld")]).toEqual([[], true]);
  });

  test("is held if only the live read shows how many leave", async () => {
    const hub = await upgrading([ALL]).select(ALL.slice(1)).runTasks();
    const { tasks } = hub.advance(5).decide();
    await hub.select("").runTasks(tasks);
    expect(hub.installed()).toBe(ALL);
  });
});

describe("while a cluster is between two PlacementDecisions", () => {
  test("and another Placement is missing, its slot is given to no other unless its own counts without it", () => {
    const hub = upgrading(["abc"], ONE_BY_ONE).add(fleetAddOn(ONE_BY_ONE, { name: "missing" }));
    expect(hub.select("bc").settle().updating()).toBe("a");
    expect(hub.patch(FLEET, counting(2)).settle().updating()).toBe("ab");
  });

  test("its slot is given to no other, until it has really left", async () => {
    const hub = upgrading(["abc"], ONE_BY_ONE).select("bc").settle();
    expect(hub.updating()).toBe("a");
    expect(hub.notes("b")).toEqual([expect.stringMatching(/^WaitingForDecisions: .* decisions: a\.$/)]);
    expect((await hub.confirmAbsences()).updating()).toBe("b");
  });

  test("a rollout to all at once goes on, since it has no limit to keep", () => {
    expect(upgrading(["ab"]).select("ac").settle().updating()).toBe("abc");
  });

  test("one that has finished holds up neither a slot nor the placement's completion", () => {
    const hub = upgrading(["abc"], ONE_BY_ONE).finish("a").select("bc").finish("b");
    expect(hub.updating()).toBe("abc");
    expect(hub.finish("c").progress()).toMatch(/^Completed: .* 2\/2 /);
  });

  test("a config that fails on it is not recorded as good", () => {
    const hub = upgrading(["ab"]).finish("a").fail("b").select("a").settle();
    const [{ desiredConfig, lastKnownGoodConfig }] = hub.progression().configReferences;
    expect(lastKnownGoodConfig).not.toEqual(desiredConfig);
  });

  test("it does not fall to an earlier placement that also selects it", async () => {
    const edge = { name: "edge", configs: [{ ...MAIN, name: "edge" }] };
    const hub = upgrading(["ab"]).add(selecting("edge", "b"), deploymentConfig("v3", "edge"));
    hub.add(fleetAddOn(undefined, edge)).settle();
    expect(hub.add(decision("edge", "")).settle().updating("v3")).toBe("b");
    expect((await hub.confirmAbsences()).updating()).toBe("ab");
  });
});

test("a rollout waits for decisions that the Placement counts and the snapshot lacks", () => {
  const hub = upgrading(["a"], progressive({})).patch(FLEET, counting(2));
  expect(hub.add(deploymentConfig("v3")).settle().updating("v3")).toBe("");
  expect(hub.select("x", { index: 1 }).settle().updating("v3")).toBe("ax");
});

test("it does not wait for another placement's", () => {
  const hub = upgrading(["a"]).add(selecting("edge", ""), fleetAddOn(ONE_BY_ONE, { name: "edge" }));
  expect(hub.patch("Placement/hub/edge", counting(1)).add(deploymentConfig("v3")).settle().updating("v3")).toBe("a");
});
