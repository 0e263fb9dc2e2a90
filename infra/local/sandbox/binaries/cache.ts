import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf } from "#util/errors.ts";
import type { InstallContext, Installer } from "./installer.ts";
import { type Binaries, locateBinaries } from "./locate.ts";

/** The folder appears whole, by one rename, so an interrupted or a concurrent install never leaves half of it. */
export async function fillCache(cache: string, install: Installer, context: InstallContext): Promise<Binaries> {
  await mkdir(dirname(cache), { recursive: true });
  const staging = await mkdtemp(`${cache}.partial-`);
  try {
    const binaries = await locateBinaries(await install(staging, context));
    if (!binaries) throw new Error("what was fetched lacks etcd or kube-apiserver");
    const complete = await mkdtemp(join(staging, "complete-"));
    for (const path of [binaries.etcd, binaries.apiServer, binaries.controllerManager, binaries.kubectl]) {
      if (path) await rename(path, join(complete, basename(path)));
    }
    await rename(complete, cache).catch(unlessAnotherInstallWon);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
  const cached = await locateBinaries(cache);
  if (!cached) throw new Error(`the cache ${cache} is damaged and must be deleted`);
  return cached;
}

function unlessAnotherInstallWon(error: unknown): void {
  if (codeOf(error) !== "ENOTEMPTY" && codeOf(error) !== "EEXIST") throw error;
}
