import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { startProgram } from "#infra/local/sandbox/program.ts";
import { fakePrograms } from "#test/support/files.ts";
import { childGroups, survivorsIn } from "#test/support/process-groups.ts";
import { awkwardFolder } from "#test/support/temp.ts";

test("arguments reach a program as they are", async () => {
  const dir = await fakePrograms(await awkwardFolder(), { show: 'printf "[%s]" "$@"' });
  const program = startProgram(join(dir, "show"), ["a b", "$HOME", "'*"], dir);
  expect([await program.ended, await program.logTail()]).toEqual([0, "[a b][$HOME]['*]"]);
});

test("a program and its children end when its parent is killed", async () => {
  const dir = await fakePrograms(await awkwardFolder(), { stubborn: 'trap "" TERM INT HUP; sleep 600' });
  const contents = `
    import { startProgram } from "#infra/local/sandbox/program.ts";
    startProgram("./stubborn", [], process.cwd());
    console.log("started");`;
  const resolveDir = fileURLToPath(new URL(".", import.meta.url));
  await build({ stdin: { contents, resolveDir }, bundle: true, platform: "node", outfile: join(dir, "parent.cjs") });

  const parent = spawn(process.execPath, ["parent.cjs"], { cwd: dir });
  await once(parent.stdout, "data");
  const groups = childGroups(parent.pid);
  await expect.poll(() => survivorsIn(groups), { timeout: 10_000 }).toContain("sleep");
  parent.kill("SIGKILL");
  await expect.poll(() => survivorsIn(groups), { timeout: 10_000 }).toEqual([]);
});
