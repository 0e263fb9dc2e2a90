import { createHash } from "node:crypto";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import envPaths from "env-paths";
import { extract } from "tar";
import which from "which";
import * as z from "zod";
import { poll } from "#infra/local/sandbox/poll.ts";
import { describeEnd, startProgram } from "#infra/local/sandbox/program.ts";
import { parseOneDocument } from "#kube/yaml.ts";
import { codeOf, messageOf, SetupError, whyFetchFailed } from "#util/errors.ts";

const KUBERNETES_VERSION = "1.34";

interface InstallContext {
  progress: (message: string) => void;
  signal?: AbortSignal;
}

/** Fetches the binaries into an empty folder, and gives the folder below it that holds them. */
type Installer = (staging: string, context: InstallContext) => Promise<string>;

interface Binaries {
  etcd: string;
  apiServer: string;
  controllerManager: string | undefined;
  kubectl: string | undefined;
}

const PACKAGES = [`kubernetes-server=${KUBERNETES_VERSION}`, `kubernetes-client=${KUBERNETES_VERSION}`, "etcd"];
const REPORT_SECONDS = 10;
const LIMIT_SECONDS = 1800;

const ENVTEST_INDEX = "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

const RELEASE = `v${KUBERNETES_VERSION}.1`;
const MEBIBYTE = 2 ** 20;
const MAX_INDEX_MEBIBYTES = 4;
const MAX_ARCHIVE_MEBIBYTES = 256;
const REPORT_MEBIBYTES = 10;

const Archive = z.object({ hash: z.string(), selfLink: z.url() });
const Index = z.object({ releases: z.record(z.string(), z.record(z.string(), Archive)) });

const DEFAULT_SOURCES = {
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

async function install({ cache, envtestIndex }: typeof DEFAULT_SOURCES, context: InstallContext): Promise<Binaries> {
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

export function archiveName(): string {
  return `envtest-${RELEASE}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}.tar.gz`;
}

/** The archive that controller-runtime tests with. It has no kube-controller-manager. */
function fromEnvtest(indexUrl: string): Installer {
  return async (staging, context) => {
    const name = archiveName();
    context.progress(`Downloading ${name} (first run only)`);
    const index = await download(indexUrl, MAX_INDEX_MEBIBYTES, context);
    const listed = Index.safeParse(parseOneDocument(index.toString())).data?.releases[RELEASE]?.[name];
    if (!listed) throw new Error(`${indexUrl} does not list ${name}`);

    const archive = await download(listed.selfLink, MAX_ARCHIVE_MEBIBYTES, context);
    if (createHash("sha512").update(archive).digest("hex") !== listed.hash) {
      throw new Error(`${listed.selfLink} does not have the SHA-512 that its index gives`);
    }
    const file = join(staging, name);
    await writeFile(file, archive);
    await extract({ file, cwd: staging, strict: true, preserveOwner: false });
    return join(staging, "controller-tools", "envtest");
  };
}

async function download(url: string, maxMebibytes: number, { progress, signal }: InstallContext): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const body: AsyncIterable<Uint8Array> = response.body;
    const chunks: Uint8Array[] = [];
    let received = 0;
    let reported = 0;
    for await (const chunk of body) {
      chunks.push(chunk);
      received += chunk.length / MEBIBYTE;
      if (received > maxMebibytes) throw new Error(`it is larger than the limit of ${maxMebibytes} MiB`);
      if (received < reported + REPORT_MEBIBYTES) continue;
      reported += REPORT_MEBIBYTES;
      progress(`Downloaded ${reported} MiB`);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw new Error(`cannot download ${url}: ${whyFetchFailed(error)}`, { cause: error });
  }
}

/** Looks in the folders of `path`, by default those of PATH. */
export async function locateProgram(name: string, path?: string): Promise<string | undefined> {
  const found = await which(name, { path, nothrow: true });
  return found ? resolve(found) : undefined;
}

/** Undefined unless both etcd and kube-apiserver are there. */
async function locateBinaries(path?: string): Promise<Binaries | undefined> {
  const [etcd, apiServer, controllerManager, kubectl] = await Promise.all(
    ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"].map((name) => locateProgram(name, path)),
  );
  return etcd && apiServer ? { etcd, apiServer, controllerManager, kubectl } : undefined;
}

/** The folder appears whole, by one rename, so an interrupted or a concurrent install never leaves half of it. */
async function fillCache(cache: string, install: Installer, context: InstallContext): Promise<Binaries> {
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
