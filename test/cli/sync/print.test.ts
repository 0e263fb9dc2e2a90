import { expect, test } from "vitest";
import { asMarkdown } from "#cli/sync/print.ts";

const planOf = (changes) => {
  const action = {
    cluster: "hub",
    namespace: "shop",
    kind: "ConfigMap",
    name: "a",
    state: "revised",
    verdict: "apply",
  };
  return asMarkdown(
    { actions: [{ ...action, outcome: "planned", changes }], unchanged: 2, errors: [], warnings: [] },
    true,
  );
};

test("of a long text, only the lines that differ are shown", () => {
  expect(planOf([{ path: "data.file", before: "a\nb\nc\n", after: "a\nB\nb2\nc\n" }]).split("\n")).toEqual([
    "## Sync plan",
    "",
    "1 to change, 2 unchanged.",
    "",
    "### Changes",
    "",
    "```diff",
    "@@ hub/shop @@",
    "! ConfigMap/a (changed)",
    "      data.file, from line 2:",
    "-       b",
    "+       B",
    "+       b2",
    "```",
  ]);
});

test("a value can neither close the fence nor reach the terminal", () => {
  const text = planOf([{ path: "data.file", after: "````\n\u001b[2J<img>" }]);
  expect(text).toMatch(/\n`````diff\n[^]*<img>\n`````$/);
  expect(text).not.toContain("\u001b");
});
