import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdir, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { create } from "tar";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { archiveName, obtainBinaries } from "#infra/local/sandbox/binaries/index.ts";
import { fakePrograms } from "#test/support/files.ts";
import { awkwardFolder } from "#test/support/temp.ts";
import { SetupError } from "#util/errors.ts";

const CONTROL_PLANE = { etcd: "", "kube-apiserver": "" };
const MICROMAMBA = `
  while [ "$1" != --prefix ]; do shift; done
  mkdir -p "$2/bin" && cd "$2/bin"
  touch etcd kube-apiserver kube-controller-manager kubectl kubelet && chmod +x *`;

let dir;
let cache;

beforeEach(async () => {
  dir = await awkwardFolder();
  cache = join(dir, "cache", "kubernetes");
  vi.stubEnv("KUBEBUILDER_ASSETS", undefined);
  vi.stubEnv("PATH", join(dir, "path"));
});
afterEach(() => vi.unstubAllEnvs());

/** A local stand-in for the envtest releases. */
async function releases({ programs = { ...CONTROL_PLANE, kubectl: "" }, hash, name = archiveName(), answer } = {}) {
  const source = await awkwardFolder();
  await fakePrograms(join(source, "controller-tools", "envtest"), programs);
  const archive = await create({ gzip: true, cwd: source }, ["controller-tools"]).concat();
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    if (request.url === "/archive") return answer ? answer(response) : response.end(archive);
    const entry = { hash: hash ?? createHash("sha512").update(archive).digest("hex"), selfLink: `${url}/archive` };
    return response.end(stringify({ releases: { "v1.34.1": { [name]: entry } } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const obtain = (context = {}) =>
    obtainBinaries({ progress() {}, ...context }, { cache, envtestIndex: `${url}/index` });
  return { obtain, requests };
}

const cached = () => readdir(join(dir, "cache"), { recursive: true });

describe("binaries that are there", () => {
  test("come from KUBEBUILDER_ASSETS, else PATH, else the cache", async () => {
    const { obtain, requests } = await releases();
    await fakePrograms(cache, CONTROL_PLANE);
    await fakePrograms(join(dir, "path"), { etcd: "" });
    expect(await obtain()).toEqual({ etcd: join(cache, "etcd"), apiServer: join(cache, "kube-apiserver") });

    await fakePrograms(join(dir, "path"), CONTROL_PLANE);
    expect((await obtain()).etcd).toBe(join(dir, "path", "etcd"));

    vi.stubEnv("KUBEBUILDER_ASSETS", await fakePrograms(join(dir, "assets"), CONTROL_PLANE));
    expect((await obtain()).etcd).toBe(join(dir, "assets", "etcd"));
    expect(requests).toEqual([]);
  });

  test("are not passed over in silence where KUBEBUILDER_ASSETS is wrong", async () => {
    const { obtain } = await releases();
    vi.stubEnv("KUBEBUILDER_ASSETS", dir);
    await expect(obtain()).rejects.toThrow(`KUBEBUILDER_ASSETS names ${dir}, which lacks`);
  });

  test("are reported where the cache has lost one", async () => {
    const { obtain } = await releases();
    await obtain();
    await rm(join(cache, "etcd"));
    await expect(obtain()).rejects.toThrow(`${cache} is damaged and must be deleted`);
  });
});

describe("with micromamba", () => {
  test("conda-forge is preferred, and only what the sandbox runs is kept", async () => {
    const { obtain, requests } = await releases();
    await fakePrograms(join(dir, "path"), { micromamba: MICROMAMBA });
    expect((await obtain()).controllerManager).toBe(join(cache, "kube-controller-manager"));
    expect(await readdir(cache)).toEqual(["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]);
    expect(requests).toEqual([]);
  });

  test("a failure leads to the archive, and both failures are reported", async () => {
    await fakePrograms(join(dir, "path"), { micromamba: "echo nothing provides etcd; exit 1" });
    await expect((await releases({ hash: "0" })).obtain()).rejects.toThrow(/nothing provides etcd; then .*SHA-512/);
    expect((await (await releases()).obtain()).etcd).toBe(join(cache, "etcd"));
  });

  test("an interrupted install leaves nothing, and tries nothing else", async () => {
    const { obtain, requests } = await releases();
    await fakePrograms(join(dir, "path"), { micromamba: `${MICROMAMBA}; sleep 600` });
    await expect(obtain({ signal: AbortSignal.timeout(300) })).rejects.toThrow("aborted");
    expect([await cached(), requests]).toEqual([[], []]);
  });
});

describe("the envtest archive", () => {
  test("is downloaded once, with progress", async () => {
    const { obtain, requests } = await releases();
    const progress = vi.fn();
    const first = await obtain({ progress });
    expect(first).toMatchObject({ kubectl: join(cache, "kubectl"), controllerManager: undefined });
    expect(progress).toHaveBeenCalledWith(expect.stringContaining(archiveName()));
    expect(await obtain()).toEqual(first);
    expect(requests).toEqual(["/index", "/archive"]);
  });

  test("may be installed by several runs at once", async () => {
    const { obtain } = await releases();
    const all = await Promise.all([obtain(), obtain(), obtain()]);
    expect(all.map(({ etcd }) => etcd)).toEqual(Array(3).fill(join(cache, "etcd")));
    expect(await readdir(join(dir, "cache"))).toEqual(["kubernetes"]);
  });

  const cutShort = (response) => response.writeHead(200, { "Content-Length": 9 }).write("x", () => response.destroy());
  test.each([
    ["has another hash", { hash: "0" }, "does not have the SHA-512"],
    ["is not listed for this platform", { name: "envtest-other.tar.gz" }, "does not list envtest-"],
    ["is not found", { answer: (response) => response.writeHead(404).end() }, "the server answered 404"],
    ["is cut short", { answer: cutShort }, "cannot download"],
    ["lacks a program", { programs: { etcd: "" } }, "lacks etcd or kube-apiserver"],
  ])("leaves nothing behind and says what to install where it %s", async (_name, options, reason) => {
    const error = await (await releases(options)).obtain().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(SetupError);
    expect(error.message).toMatch(new RegExp(`${reason}.* Install etcd and kube-apiserver`));
    expect(await cached()).toEqual([]);
  });
});
