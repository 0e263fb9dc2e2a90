import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { parse } from "yaml";
import { startScript } from "./run.ts";
import { tempFolder } from "./temp.ts";
import { expectSoon } from "./wait.ts";

/** What the kubelet gives a bridge's pod: its variables, a service account and a key. */
export async function bridgePod(sandbox, { key, ingestUrl }) {
  const folder = await tempFolder();
  const { clusters, users } = parse(await readFile(sandbox.kubeconfig, "utf8"));
  const { server, "certificate-authority-data": authority } = clusters[0].cluster;
  const setKey = (next) => writeFile(join(folder, "key"), `${next}\n`);
  await setKey(key);
  await writeFile(join(folder, "ca.crt"), atob(authority));
  await writeFile(join(folder, "token"), users[0].user.token);
  const env = {
    TENDER_CLUSTER: "hub",
    TENDER_INGEST_URL: ingestUrl,
    TENDER_BRIDGE_KEY_FILE: join(folder, "key"),
    TENDER_SERVICE_ACCOUNT: folder,
    TENDER_HEALTH_PORT: "0",
    KUBERNETES_SERVICE_HOST: new URL(server).hostname,
    KUBERNETES_SERVICE_PORT: new URL(server).port,
  };
  return { env, setKey };
}

/** Runs the built bridge, as its image does. */
export function startBridge(env) {
  const { child, exit, output } = startScript("dist/bridge/bridge.mjs", [], env);
  onTestFinished(() => void child.kill("SIGKILL"));
  async function probe(path) {
    await expectSoon(output).toMatch(/"port":/);
    const response = await fetch(`http://127.0.0.1:${/"port":(\d+)/.exec(output())[1]}${path}`);
    return `${response.status} ${await response.text()}`;
  }
  return { exit, probe, output, stop: () => child.kill("SIGTERM") && exit };
}
