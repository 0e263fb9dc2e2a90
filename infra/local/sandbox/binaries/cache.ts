import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import which from "which";
import { codeOf } from "#util/errors.ts";

export const KUBERNETES_VERSION = "1.34";

export interface InstallContext {
  progress: (message: string) => void;
  signal?: AbortSignal;
}

/** Fetches the binaries into an empty folder, and gives the folder below it that holds them. */
export type Installer = (staging: string, context: InstallContext) => Promise<string>;

export interface Binaries {
  etcd: string;
  apiServer: string;
  controllerManager: string | undefined;
  kubectl: string | undefined;
}

/** Looks in the folders of `path`, by default those of PATH. */
export async function locateProgram(name: string, path?: string): Promise<string | undefined> {
  const found = await which(name, { path, nothrow: true });
  return found ? resolve(found) : undefined;
}

/** Undefined unless both etcd and kube-apiserver are there. */
export async function locateBinaries(path?: string): Promise<Binaries | undefined> {
  const [etcd, apiServer, controllerManager, kubectl] = await Promise.all(
    ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"].map((name) => locateProgram(name, path)),
  );
  return etcd && apiServer ? { etcd, apiServer, controllerManager, kubectl } : undefined;
}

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
