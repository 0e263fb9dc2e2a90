import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import getPort from "get-port";
import { expect, onTestFinished, test } from "vitest";
import { bareCluster, expectRefusal } from "#test/support/bare-cluster.ts";
import { serve, tender } from "#test/support/serve.ts";
import { expectSoon } from "#test/support/wait.ts";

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

test("a request that arrives during the start gets a 503", async () => {
  const { flags } = await bareCluster(404, () => new Promise(() => {}));
  const port = await getPort({ host: "127.0.0.1" });
  const { child, exit } = tender("serve", ...flags, "--port", String(port));
  onTestFinished(() => (child.kill("SIGKILL"), exit));
  const ask = () => fetch(`http://127.0.0.1:${port}/v1/status`).then(({ status }) => status, String);
  await expectSoon(ask).toBe(503);
});

test("a mode that an operator set outlasts a restart, until --mode changes", async () => {
  const { start } = await bareCluster();
  const first = await start("active");
  expect(await first.run("mode", "paused")).toMatchObject({ code: 0 });
  await first.stop();
  const second = await start("active");
  expect(second.output()).toMatch(/^ready on \S+ in paused mode/m);
  await second.stop();
  expect((await start("observe")).output()).toMatch(/^ready on \S+ in observe mode/m);
});

test("--mode active waits for the controller that it replaces", async () => {
  let holderIdentity = "manager-0";
  const { start, data } = await bareCluster(404, ({ url }) => {
    const spec = { holderIdentity, renewTime: new Date().toISOString() };
    const items = [{ metadata: { name: "manager-lock", namespace: "hub", uid: "u", resourceVersion: "1" }, spec }];
    return url.includes("/leases") ? { body: { metadata: { resourceVersion: "1" }, items } } : undefined;
  });
  const mode = async () => JSON.parse(await readFile(join(data, "registry/hub.json"), "utf8")).engines.addons.mode;
  const host = await start("active");
  expect(host.output()).toMatch(/^ready .*addons\/hub is waiting .* is running: manager-0/m);
  expect(await mode()).toBe("observe");
  holderIdentity = "";
  await expectSoon(mode).toBe("active");
});

test("another cluster under a recorded name is refused, also if it answers only after the start", async () => {
  let identity = { status: 200, body: { metadata: { uid: "first" } } };
  const { start, flags } = await bareCluster(404, ({ url }) => (url.endsWith("/kube-system") ? identity : undefined));
  await (await start()).stop();
  identity = { status: 200, body: { metadata: { uid: "second" } } };
  await expectRefusal(flags, /another cluster .*second.* recorded as hub .*first.*use-context/);

  identity.status = 503;
  const { child, exit, output } = tender("serve", ...flags);
  onTestFinished(() => void child.kill());
  await expectSoon(output).toContain("503");
  identity.status = 200;
  expect([await exit, output()]).toEqual([2, expect.stringContaining("leads to another cluster")]);
});
