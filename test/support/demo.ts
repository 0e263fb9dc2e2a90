import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, vi } from "vitest";
import { childGroups, survivorsIn } from "./process-groups.ts";
import { scratchFolder } from "./sandbox-programs.ts";

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** `atEnd` takes the steps that clean up, for a demo that outlasts one test. */
export async function startDemo(args = [], env = {}, atEnd = onTestFinished) {
  const temp = await scratchFolder(atEnd);
  const child = spawn(process.execPath, [inProject("dist/demo.js"), ...args], {
    env: { ...process.env, TMPDIR: temp, ...env },
  });
  atEnd(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"])
    child[stream].setEncoding("utf8").on("data", (text) => (output[stream] += text));
  const ended = once(child, "close").then(async ([code]) => ({
    code,
    ...output,
    leftovers: await readdir(temp).catch(String),
  }));
  const untilPrinted = (text) => vi.waitFor(() => expect(output.stdout + output.stderr).toContain(text), 120_000);
  return { child, temp, output, ended, untilPrinted };
}

export async function expectCleanStop({ child, ended }, signal, code) {
  const groups = childGroups(child.pid);
  expect(groups.length).toBeGreaterThanOrEqual(2);
  child.kill(signal);
  expect(await ended).toMatchObject({ code, leftovers: [] });
  await expect.poll(() => survivorsIn(groups)).toEqual([]);
}
