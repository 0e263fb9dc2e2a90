import { join } from "node:path";
import envPaths from "env-paths";
import { messageOf, SetupError } from "#util/errors.ts";
import {
  type Binaries,
  fillCache,
  type InstallContext,
  KUBERNETES_VERSION,
  locateBinaries,
  locateProgram,
} from "./cache.ts";
import { fromCondaForge } from "./conda.ts";
import { ENVTEST_INDEX, fromEnvtest } from "./envtest.ts";

interface Sources {
  cache: string;
  envtestIndex: string;
}

const DEFAULT_SOURCES: Sources = {
  cache: join(envPaths("tender", { suffix: "" }).cache, `kubernetes-${KUBERNETES_VERSION}`),
  envtestIndex: ENVTEST_INDEX,
};

/** From KUBEBUILDER_ASSETS, PATH or the cache, and installed into the cache where none of them has the binaries. */
export async function obtainBinaries(context: InstallContext, sources = DEFAULT_SOURCES): Promise<Binaries> {
  if (process.platform === "win32") throw new SetupError("The sandbox needs Linux or macOS. On Windows, use WSL.");
  const assets = process.env.KUBEBUILDER_ASSETS;
  if (assets) return fromAssets(assets);
  return (await locateBinaries()) ?? (await locateBinaries(sources.cache)) ?? install(sources, context);
}

async function fromAssets(folder: string): Promise<Binaries> {
  const binaries = await locateBinaries(folder);
  if (binaries) return binaries;
  throw new SetupError(
    `KUBEBUILDER_ASSETS names ${folder}, which lacks an executable etcd or kube-apiserver. Correct it, or unset it.`,
  );
}

async function install({ cache, envtestIndex }: Sources, context: InstallContext): Promise<Binaries> {
  const micromamba = await locateProgram("micromamba");
  const installers = [...(micromamba ? [fromCondaForge(micromamba)] : []), fromEnvtest(envtestIndex)];
  const failures: string[] = [];
  for (const installer of installers) {
    try {
      return await fillCache(cache, installer, context);
    } catch (error) {
      context.signal?.throwIfAborted();
      failures.push(messageOf(error));
    }
  }
  throw new SetupError(
    `Cannot install the sandbox's control plane: ${failures.join("; then ")}. ` +
      `Install etcd and kube-apiserver ${KUBERNETES_VERSION} (setup-envtest fetches both), ` +
      "and put them on PATH or name their folder in KUBEBUILDER_ASSETS.",
  );
}
