import { expect, test } from "vitest";
import { RESOURCES } from "#engines/sync/integrations.ts";
import { isOwnedBy } from "#engines/sync/objects.ts";
import { Options } from "#engines/sync/options.ts";
import { whenPresent, whenUndesired } from "#engines/sync/planning/decisions.ts";

test.each([
  ["A", { caller: "A" }, "apply", "nothing"],
  ["A", { caller: "B", allCallers: ["A", "B"] }, "conflict", "conflict"],
  ["A", { caller: "B", allCallers: ["B"] }, "apply", "apply"],
  ["A", { caller: "B", allCallers: ["A", "B"], takeOver: true }, "apply", "apply"],
  ["A", { caller: "B" }, "apply", "conflict"],
  ["A", { allCallers: ["A"] }, "apply", "nothing"],
  ["A", { caller: "B", allCallers: ["A", "B"], skipCompare: true }, "apply", "conflict"],
  [undefined, { caller: "B", allCallers: ["B"] }, "apply", "apply"],
  [undefined, { caller: "B" }, "apply", "conflict"],
])("held by %s, with %j: %s if changed, %s if identical", (holder, options, ...expected) => {
  const verdicts = ["changed", "identical"].map((state) => whenPresent(state, holder, Options.parse(options), false));
  expect(verdicts).toEqual(expected);
});

test("a dry run compares even where comparing is skipped", () => {
  expect(whenPresent("changed", "A", Options.parse({ caller: "B", allCallers: ["A"], skipCompare: true }), true)).toBe(
    "conflict",
  );
});

test.each([
  [{ isOwned: true, holder: "A" }, { caller: "B", takeOver: true }, "keep"],
  [{ isOwned: true }, { caller: "B" }, "keep"],
  [{ isOwned: true, holder: "A", hasOwners: true }, { caller: "A" }, "delete"],
  [{ isOwned: true, holder: "A" }, {}, "keep"],
  [{ isOwned: false, holder: "A" }, { takeOver: true }, "keep"],
  [{ isOwned: true }, {}, "delete"],
  [{ isOwned: false }, { takeOver: true }, "delete"],
  [{ isOwned: false, hasOwners: true }, { takeOver: true }, "keep"],
  [{ isOwned: false }, {}, "keep"],
])("undesired %j with %j: %s", (standing, options, expected) => {
  expect(whenUndesired(standing, Options.parse(options))).toBe(expected);
});

test.each([
  ["openshift_resources", "1.0.0-rc.1", "hash", true],
  ["openshift_resources", "2.0.0", "hash", false],
  ["openshift_resources", "1.9", "hash", false],
  ["openshift_resources", "1.9.3", undefined, false],
  ["openshift-resources", "1.9.3", "hash", false],
])("an object of %s %s with hash %s is owned: %s", (name, version, hash, expected) => {
  const annotations = {
    "qontract.integration": name,
    "qontract.integration_version": version,
    "qontract.sha256sum": hash,
  };
  expect(isOwnedBy(RESOURCES, { metadata: { annotations } })).toBe(expected);
});
