import { readdir } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, vi } from "vitest";
import { childGroups, survivorsIn } from "./process-groups.ts";
import { startScript } from "./run.ts";
import { awkwardFolder } from "./temp.ts";

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** `atEnd` takes the steps that clean up, for a demo that outlasts one test. */
export async function startDemo(args = [], env = {}, atEnd = onTestFinished) {
  const temp = await awkwardFolder({ onTestFinished: atEnd });
  const variables = { ...process.env, TMPDIR: temp, ...env };
  const { child, exit, output, stdout, stderr } = startScript(inProject("dist/demo.js"), args, variables);
  atEnd(() => void child.kill("SIGKILL"));
  const ended = exit.then(async (code) => ({
    code,
    stdout: stdout(),
    stderr: stderr(),
    leftovers: await readdir(temp).catch(String),
  }));
  const untilPrinted = (text) => vi.waitFor(() => expect(output()).toContain(text), 120_000);
  return { child, temp, stdout, ended, untilPrinted };
}

export async function expectCleanStop({ child, ended }, signal, code) {
  const groups = childGroups(child.pid);
  expect(groups.length).toBeGreaterThanOrEqual(2);
  child.kill(signal);
  expect(await ended).toMatchObject({ code, leftovers: [] });
  await expect.poll(() => survivorsIn(groups)).toEqual([]);
}
