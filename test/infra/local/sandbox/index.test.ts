import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { startSandbox } from "#infra/local/sandbox/index.ts";
import { fakePrograms } from "#test/support/files.ts";
import { childGroups, survivorsIn } from "#test/support/process-groups.ts";
import { awkwardFolder } from "#test/support/temp.ts";

const HANG = "exec sleep 600";
const CRASH = "echo starting; echo address already in use >&2; exit 3";

afterEach(() => vi.unstubAllEnvs());

async function startWith(scripts, signal?) {
  const dir = await awkwardFolder();
  vi.stubEnv(
    "KUBEBUILDER_ASSETS",
    await fakePrograms(join(dir, "bin"), { etcd: HANG, "kube-apiserver": HANG, ...scripts }),
  );
  return startSandbox({ dir: join(dir, "sandbox"), signal });
}

test.each(["etcd", "kube-apiserver"])("a start fails with the log of %s where that dies", async (name) => {
  await expect(startWith({ [name]: CRASH })).rejects.toThrow(
    `Cannot start the sandbox: ${name} ended with status 3. Its log ends: starting | address already in use`,
  );
  expect(childGroups()).toEqual([]);
});

test("an abandoned start leaves no process", async () => {
  const interrupt = new AbortController();
  const start = startWith({}, interrupt.signal);
  await expect.poll(() => childGroups(), { timeout: 20_000 }).toHaveLength(2);
  const groups = childGroups();
  interrupt.abort();
  await expect(start).rejects.toThrow("aborted");
  await expect.poll(() => survivorsIn(groups)).toEqual([]);
});
