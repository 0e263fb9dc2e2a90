import { describe, expect, test } from "vitest";
import { applied, hashedAddOn, installation, reference, selecting } from "./builders.ts";
import { ADD_ON, world } from "./world.ts";

const BOTH = ["A:x", "B:x"];
const upgraded = (config) => reference(config, { lastAppliedConfig: { name: "x", specHash: "older" } });
const older = (config) => reference(config, { desiredConfig: { name: "x", specHash: "older" } });

/** After the first decision. The clusters are c0, c1 and so on; null stands for one with no installation. */
function decided(installations, { configs = BOTH, settings, rolloutStrategy, last } = {}) {
  const addOn = hashedAddOn({ placements: [{ name: "fleet", configs, rolloutStrategy }] });
  for (const one of addOn.status.installProgressions[0].configReferences) Object.assign(one, last);
  const objects = installations.flatMap((fields, index) => (fields ? installation(`c${index}`, fields) : []));
  const clusters = installations.map((_, index) => `c${index}`);
  return world([addOn, selecting("fleet", clusters), objects], settings)
    .advance(3600)
    .carryOut();
}

describe.each([
  ["legacy", () => ""],
  ["current", (selected) => `selected clusters ${selected}. configured addons `],
])("in %s wording", (wording, prefix) => {
  const older = { name: "x", specHash: "older" };
  const UPGRADE = { lastAppliedConfig: older, lastKnownGoodConfig: older };
  const override = { configs: ["A:own"], references: [applied("A:own"), applied("B:x")] };

  test.each([
    ["no installation yet", [null, null], {}, "0/2"],
    ["one config rolled out", [{ references: [reference("A:x")] }, null], { configs: ["A:x"] }, "1/2"],
    ["two rolled out", [{ references: BOTH.map((one) => reference(one)) }, null], {}, "1/2"],
    [
      "one rolled out as an upgrade",
      [{ references: [upgraded("A:x")] }, null],
      { configs: ["A:x"], last: UPGRADE },
      "1/2",
    ],
    ["two rolled out as an upgrade", [{ references: BOTH.map(upgraded) }, null], { last: UPGRADE }, "1/2"],
    ["an override, by legacy counting", [override], { counting: "legacy" }, "0/1"],
    ["an override that repeats a config", [{ ...override, configs: ["A:own", "A:own"] }], {}, "0/1"],
  ])("%s: progressing, and nothing recorded", (_name, installations, { counting, ...options }, count) => {
    const hub = decided(installations, { ...options, settings: { wording, counting } });
    const { configs = BOTH, last } = options;
    expect(hub.progress()).toBe(
      `Progressing: ${prefix(installations.length)}${count} progressing..., 0 failed 0 timeout.`,
    );
    expect(hub.progression().configReferences).toEqual(configs.map((config) => reference(config, last)));
    expect(hub.get(ADD_ON).status.defaultConfigReferences).toEqual([]);
  });

  test.each([
    ["an install", { references: BOTH.map(applied) }, undefined],
    ["an upgrade", { references: BOTH.map(applied) }, UPGRADE],
    ["an override", override, undefined],
  ])("%s that is applied: completed, and recorded", (_name, fields, last) => {
    const hub = decided([fields], { last, settings: { wording } });
    const recorded = (config) => ({ ...applied(config), lastKnownGoodConfig: reference(config).desiredConfig });
    expect(hub.progress()).toBe(`Completed: ${prefix(1)}1/1 completed with no errors, 0 failed 0 timeout.`);
    expect(hub.progression().configReferences).toEqual(BOTH.map(recorded));
  });
});

describe("counts, with the failed past their deadline", () => {
  const failed = (configs, ...references) => ({ configs, references, reason: "Failed" });
  const done = (configs, ...names) => ({ configs, references: names.map(applied) });
  const [OWN, OWN_A] = [["A:own", "B:own"], ["A:own"]];
  const overridingA = [done(OWN_A, "A:own", "B:x"), failed(OWN_A, reference("A:own"), reference("B:x"))];

  test.each([
    ["all override every kind", [done(OWN, ...OWN), failed(OWN, reference("A:own"), reference("B:own"))], "1/2"],
    [
      "all override A, and one holds an older B",
      [...overridingA, failed(OWN_A, reference("A:own"), older("B:x"))],
      "2/3",
    ],
    ["all override A, and one holds no B", [...overridingA, failed(OWN_A, reference("A:own"))], "2/3"],
    [
      "none overrides, and one holds an older A",
      [done([], ...BOTH), failed([], reference("A:x"), reference("B:x")), failed([], older("A:x"), reference("B:x"))],
      "2/3",
    ],
  ])("%s: one succeeded, one failed, and any third gets its configs", (_name, installations, count) => {
    const hub = decided(installations, { rolloutStrategy: { all: { progressDeadline: "1m" } } });
    expect(hub.progress()).toContain(` ${count} progressing..., 1 failed 1 timeout.`);
  });
});

test("legacy counting keeps a cluster that a later placement took in the total", () => {
  const objects = [
    hashedAddOn({ placements: [{ name: "p" }, { name: "q" }] }),
    [selecting("p", "ab"), selecting("q", "b"), installation("a"), installation("b")],
  ];
  expect(world(objects, { counting: "legacy" }).settle().progress("p")).toContain(" 1/2 progressing");
});
