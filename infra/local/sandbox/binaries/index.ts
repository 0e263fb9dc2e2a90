import { join } from "node:path";
import envPaths from "env-paths";
import { poll } from "#infra/local/sandbox/poll.ts";
import { describeEnd, startProgram } from "#infra/local/sandbox/program.ts";
import { messageOf, SetupError } from "#util/errors.ts";
import {
  type Binaries,
  fillCache,
  type InstallContext,
  type Installer,
  KUBERNETES_VERSION,
  locateBinaries,
  locateProgram,
} from "./cache.ts";
import { ENVTEST_INDEX, fromEnvtest } from "./envtest.ts";

const PACKAGES = [`kubernetes-server=${KUBERNETES_VERSION}`, `kubernetes-client=${KUBERNETES_VERSION}`, "etcd"];
const REPORT_SECONDS = 10;
const LIMIT_SECONDS = 1800;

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

function fromCondaForge(micromamba: string): Installer {
  return async (staging, { progress, signal }) => {
    const prefix = join(staging, "environment");
    const flags = ["--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
    progress(`Installing Kubernetes ${KUBERNETES_VERSION} and etcd from conda-forge (first run only)`);
    const program = startProgram(micromamba, ["create", ...flags, ...PACKAGES], staging);
    const hasEnded = () => poll(async () => !program.isRunning(), { seconds: REPORT_SECONDS, signal });
    try {
      for (let seconds = REPORT_SECONDS; !(await hasEnded()); seconds += REPORT_SECONDS) {
        if (seconds >= LIMIT_SECONDS) throw new Error(`micromamba did not finish in ${LIMIT_SECONDS} s`);
        progress(`Still installing (${seconds} s)`);
      }
    } finally {
      await program.stop();
    }
    if ((await program.ended) !== 0) throw new Error(await describeEnd(program));
    return join(prefix, "bin");
  };
}
