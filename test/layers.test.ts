import { spawnSync } from "node:child_process";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "#test/support/temp.ts";

test.each([
  ["shared/engines/one/a.ts", 'import "#util/json.ts";', false],
  ["shared/engines/one/a.ts", 'import "node:fs";', true],
  ["shared/engines/one/a.ts", 'import "../two/a.ts";', true],
  ["shared/engines/one/deep/a.ts", 'import "../../two/a.ts";', true],
  ["shared/engines/one/a.ts", "export const now = Date.now();", true],
  ["shared/toolkit/a.ts", 'import "#engines/index.ts";', true],
  ["shared/kube/a.ts", 'import "#contract/engine.ts";', true],
  ["shared/util/a.ts", 'import "#kube/object.ts";', true],
  ["shared/contract/a.ts", 'import "#toolkit/tasks.ts";', true],
  ["shared/jinja/a.ts", 'import "#engines/sync/index.ts";', true],
  ["shared/jinja/a.ts", 'import "../engines/sync/index.ts";', true],
  ["shared/clusters/a.ts", 'import "#runtime/scopes.ts";', true],
  ["shared/journal/a.ts", 'import "#runtime/reconcile/pass.ts";', true],
  ["shared/runtime/a.ts", 'import "#engines/index.ts";', true],
  ["shared/runtime/a.ts", 'import "../engines/index.ts";', true],
  ["shared/runtime/writes/a.ts", 'import "#admin/leave.ts";', true],
  ["shared/admin/a.ts", 'import "#runtime/scopes.ts";', false],
  ["shared/admin/a.ts", 'import "#planner/plan.ts";', true],
  ["shared/planner/a.ts", 'import "#api/route.ts";', true],
  ["shared/api/a.ts", 'import "#planner/plan.ts";', false],
  ["functions/a.ts", 'import "#infra/local/host.ts";', true],
  ["console/a.ts", 'import "#api/route.ts";', true],
  ["console/a.ts", 'export type { Route } from "#api/route.ts";', false],
  ["infra/a.ts", 'import "#cli/serve.ts";', true],
])("in %s, the linter's objection to `%s` is %s", async (path, code, isRefused) => {
  const { stdout, status } = await lint({ [path]: code });
  expect([status, stdout.includes("no-restricted")]).toEqual([isRefused ? 1 : 0, isRefused]);
});

test("the linter refuses a cycle, even one of types", async () => {
  const importing = (own, other) => `import type { ${other} } from "./${other}.ts";\nexport type ${own} = ${other}[];`;
  const { stdout } = await lint({ "shared/util/A.ts": importing("A", "B"), "shared/util/B.ts": importing("B", "A") });
  expect(stdout).toContain("no-cycle");
});

async function lint(files) {
  const cwd = await tempFolder();
  await cp(".oxlintrc.json", join(cwd, ".oxlintrc.json"));
  for (const [path, code] of Object.entries(files)) {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await writeFile(join(cwd, path), code);
  }
  return spawnSync(resolve("node_modules/.bin/oxlint"), [], { cwd, encoding: "utf8" });
}
