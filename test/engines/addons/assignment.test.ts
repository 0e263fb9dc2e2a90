import { describe, expect, test } from "vitest";
import { START } from "#test/support/memory-cluster.ts";
import { parseTime } from "#util/time.ts";
import { applied, hashedAddOn, installation, progressive, reference, selecting } from "./builders.ts";
import { ADD_ON, world } from "./world.ts";

const DEFAULTS = ["A:base", "B:base"];
const Q = { name: "q", configs: ["A:y", "B:y"] };

function twoPlacements({ p = ["A:x"], selectedByP = ["c1"], selectedByQ = ["c2"], c1 } = {}) {
  return world([
    hashedAddOn({ defaults: DEFAULTS, placements: [{ name: "p", configs: p }, Q] }),
    selecting("p", selectedByP),
    selecting("q", selectedByQ),
    installation("c1", c1),
    installation("c2"),
    installation("c3", { metadata: { finalizers: ["example.com/pre-delete"] } }),
  ]).settle();
}

describe("which configs a cluster gets", () => {
  test("an add-on with no configs, placements or installations needs no write", () => {
    expect(world([hashedAddOn({})]).decide()).toEqual({ writes: [], tasks: [], notes: [] });
  });

  test("a default with no name is left out", () => {
    const hub = world([hashedAddOn({ defaults: ["A:", "B:base"] }), installation("c1"), installation("c2")]).settle();
    expect([hub.configs("c1"), hub.configs("c2")]).toEqual([["B:base"], ["B:base"]]);
  });

  test("a placement replaces the defaults kind by kind", async () => {
    const hub = await twoPlacements().confirmAbsences();
    expect(hub.configs("c1")).toEqual(["A:x", "B:base"]);
    expect(hub.configs("c2")).toEqual(["A:y", "B:y"]);
  });

  test("an unselected cluster takes the defaults, but only once its absence is confirmed", async () => {
    const hub = twoPlacements();
    expect(hub.configs("c3")).toEqual([]);
    expect((await hub.confirmAbsences()).configs("c3")).toEqual(DEFAULTS);
  });

  test("a cluster in two placements follows the later one, and counts only there", () => {
    const hub = twoPlacements({ selectedByP: ["c1", "c2"], selectedByQ: ["c2", "c3"] });
    expect(["c1", "c2", "c3"].map((name) => hub.configs(name))).toEqual([["A:x", "B:base"], Q.configs, Q.configs]);
    expect(hub.progress("p")).toContain("selected clusters 2. configured addons 1/1 ");
    expect(hub.progress("q")).toContain("selected clusters 2. configured addons 2/2 ");
  });

  test("an override replaces its kind, and has no hash until one is written for it", async () => {
    const hub = await twoPlacements({ p: ["B:x"], c1: { configs: ["A:own"] } }).confirmAbsences();
    expect(hub.configs("c1")).toEqual(["A:own?", "B:x"]);
  });

  test("configs of one kind keep their order", async () => {
    const hub = await twoPlacements({ p: ["A:x", "A:y"] }).confirmAbsences();
    expect(hub.configs("c1")).toEqual(["A:x", "A:y", "B:base"]);
  });

  test("a config that stays keeps its place and its record, and a new one follows it", () => {
    const hub = world([
      hashedAddOn({ placements: [{ name: "p", configs: ["A:new", "A:x"] }] }),
      selecting("p", ["c1"]),
      installation("c1", { references: [applied("A:old"), applied("A:x")] }),
    ]).settle();
    const unobserved = { lastObservedGeneration: 0 };
    const expected = [{ ...applied("A:x"), ...unobserved }, reference("A:new", unobserved)];
    expect(hub.get("c1").status.configReferences).toEqual(expected);
  });

  test("a placement that leaves the spec leaves the status", () => {
    const hub = twoPlacements();
    hub.patch(ADD_ON, { spec: hashedAddOn({ placements: [Q] }).spec }).settle();
    expect(hub.get(ADD_ON).status.installProgressions.map(({ name }) => name)).toEqual(["q"]);
  });
});

describe("where an installation stands", () => {
  const STATES = {
    c1: { references: [reference("A:x")], reason: "Failed" },
    c2: { references: [reference("A:x")], reason: "Progressing" },
    c3: { references: [applied("A:x")] },
    c4: { references: [applied("B:z")] },
  };
  const hubWith = (clusters, rolloutStrategy = { all: { progressDeadline: "1m" } }) =>
    world([
      hashedAddOn({ placements: [{ name: "fleet", configs: ["A:x"], rolloutStrategy }] }),
      selecting("fleet", clusters),
      clusters.map((name) => installation(name, STATES[name])),
    ]);

  test("all but the one that applied the config are active, and only the one behind gets it", () => {
    const hub = hubWith(Object.keys(STATES));
    expect(hub.decide().writes.flatMap(({ target, spends }) => (spends ? target.namespace : []))).toEqual(["c4"]);
    expect(hub.carryOut().progress()).toContain(" 4/4 progressing");
  });

  test.each([
    ["c1", parseTime(START) + 60_000],
    ["c2", parseTime(START) + 60_000],
    ["c3", undefined],
    ["c4", undefined],
  ])("the clock of %s runs out at %s", (name, wakeAt) => {
    expect(hubWith([name]).advance(10).decide().wakeAt).toBe(wakeAt);
  });

  test("of those, only the one that reports Failed is a failure", () => {
    const hub = hubWith(Object.keys(STATES), progressive({}));
    expect(hub.notes("c4")).toEqual([expect.stringMatching(/^RolloutHalted: .* Failures: c1 \(failed\)\.$/)]);
  });
});
