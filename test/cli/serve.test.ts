import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import getPort from "get-port";
import { expect, onTestFinished, test } from "vitest";
import { kubeconfigFor, testServer } from "#test/support/http.ts";
import { serve, tender } from "#test/support/serve.ts";
import { tempFolder } from "#test/support/temp.ts";

/** A cluster that answers every request with one status, and so serves no kind. */
async function bareCluster(status = 404) {
  const folder = await tempFolder();
  const server = await testServer(() => ({ status, body: {} }));
  const kubeconfig = join(folder, "kubeconfig");
  await writeFile(kubeconfig, JSON.stringify(kubeconfigFor(server)));
  const data = join(folder, "data");
  return { kubeconfig, data, server, flags: ["--cluster", `hub=${kubeconfig}`, "--data", data, "--port", "0"] };
}

async function expectRefusal(flags, message) {
  const { exit, output, child } = tender("serve", ...flags);
  onTestFinished(() => void child.kill());
  expect(await exit).toBe(2);
  expect(output().trimEnd().split("\n")).toEqual([expect.stringMatching(message)]);
}

test.each([
  [["--prot", "1"], /unknown option '--prot'/],
  [["--mode", "on"], /Allowed choices are observe, active/],
  [["--port", "70000"], /from 0 to 65535/],
  [["--engines", "qouta"], /Choose from .*quota/],
  [["--cluster", "member"], /NAME=KUBECONFIG/],
  [["--cluster", "../up=file"], /lowercase letters/],
  [["--cluster", "hub=again"], /its own name/],
  [["--cluster", "member=/no/such\u001b[2Jfile"], /Cannot use the kubeconfig \/no\/such \[2Jfile: ENOENT/],
  [["--table-endpoint", "ftp://127.0.0.1"], /loopback URL/],
  [["--config", "package.json"], /settings file package.json: unknown key "name"/],
])("%j gives one line and exit 2", async (flags, message) => {
  await expectRefusal([...(await bareCluster()).flags, ...flags], message);
});

test("so do no cluster at all, and rejected credentials", async () => {
  await expectRefusal([], /required option '--cluster/);
  await expectRefusal((await bareCluster(401)).flags, /rejects its credentials/);
});

test("so do a port in use, a table that is not there, and a file for a data folder", async () => {
  const { flags, server, kubeconfig } = await bareCluster();
  await expectRefusal([...flags, "--port", new URL(server).port], /port \d+: it is in use/);
  const nobody = `http://127.0.0.1:${await getPort({ host: "127.0.0.1" })}`;
  await expectRefusal([...flags, "--table-endpoint", nobody], /ECONNREFUSED.*--table-endpoint/);
  await expectRefusal([...flags, "--data", kubeconfig], /--data/);
});

test("a registry from a later release is refused and left alone", async () => {
  const { flags, data } = await bareCluster();
  await mkdir(join(data, "registry"), { recursive: true });
  await writeFile(join(data, "registry/hub.json"), '{"format":2}');
  await expectRefusal(flags, /this release reads format 1/);
  expect(await readFile(join(data, "registry/hub.json"), "utf8")).toBe('{"format":2}');
});

test("a host whose kinds are not served is ready, says so, guards its folder and its routes, and stops cleanly", async () => {
  const { flags, ...cluster } = await bareCluster();
  const host = await serve({ ...cluster, mode: "observe" });
  onTestFinished(() => host.stop());
  expect(host.output()).toMatch(/^ready .*quota\/hub is waiting .*does not serve/m);
  await expectRefusal(flags, /another tender serve/);

  const status = async (path, body) => (await fetch(host.url + path, { method: "POST", body })).status;
  const statuses = [status("/ingest", "{}"), status("/ingest", "x".repeat(7 * 2 ** 20)), status("/other", "")];
  expect(await Promise.all(statuses)).toEqual([401, 413, 404]);
  expect(await host.stop()).toBe(0);
});
