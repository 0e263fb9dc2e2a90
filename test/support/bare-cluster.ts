import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { kubeconfigFor, testServer } from "./http.ts";
import { serve, tender } from "./serve.ts";
import { tempFolder } from "./temp.ts";

/** A cluster that serves no kind. It answers with one status, except where `answer` has another reply. */
export async function bareCluster(status = 404, answer = (_request) => undefined) {
  const folder = await tempFolder();
  const server = await testServer((request) => answer(request) ?? { status, body: {} });
  const kubeconfig = join(folder, "kubeconfig");
  await writeFile(kubeconfig, JSON.stringify(kubeconfigFor(server)));
  const data = join(folder, "data");
  async function start(mode = "observe", engines = "addons") {
    const host = await serve({ kubeconfig, data, mode, args: ["--engines", engines] });
    onTestFinished(() => host.stop());
    return host;
  }
  return { kubeconfig, data, server, start, flags: ["--cluster", `hub=${kubeconfig}`, "--data", data, "--port", "0"] };
}

/** `tender serve` prints one line, and exits 2. */
export async function expectRefusal(flags, message) {
  const { exit, output, child } = tender("serve", ...flags);
  onTestFinished(() => void child.kill());
  expect(await exit).toBe(2);
  expect(output().trimEnd().split("\n")).toEqual([expect.stringMatching(message)]);
}
