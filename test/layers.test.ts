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
  ["shared/journal/a.ts", 'import "#runtime/reconcile/pass.ts";', true],
  ["shared/runtime/a.ts", 'import "#engines/index.ts";', true],
  ["shared/runtime/a.ts", 'import "../engines/index.ts";', true],
  ["functions/a.ts", 'import "#infra/local/host.ts";', true],
  ["console/a.ts", 'import "#api/route.ts";', true],
  ["console/a.ts", 'export type { Route } from "#api/route.ts";', false],
  ["infra/a.ts", 'import "#cli/serve.ts";', true],
])("in %s, the linter's objection to `%s` is %s", async (path, code, isRefused) => {
  const cwd = await tempFolder();
  await cp(".oxlintrc.json", join(cwd, ".oxlintrc.json"));
  await mkdir(dirname(join(cwd, path)), { recursive: true });
  await writeFile(join(cwd, path), code);
  const { stdout, status } = spawnSync(resolve("node_modules/.bin/oxlint"), [], { cwd, encoding: "utf8" });
  expect([status, stdout.includes("no-restricted")]).toEqual([isRefused ? 1 : 0, isRefused]);
});
