import assert from "node:assert/strict";
import { join } from "node:path";
import { writeFiles } from "#test/support/files.ts";
import { testSandbox } from "#test/support/sandbox.ts";
import { tender } from "#test/support/serve.ts";
import { configMap, treeFiles, workload } from "#test/support/sync/namespaces.ts";
import { range, report } from "./figures.ts";

const objects = [
  ...range(20).map((index) => configMap(`settings-${index}`, { mode: "fast", text: "line\n".repeat(40) })),
  ...range(5).map((index) =>
    workload("Deployment", `web-${index}`, { container: { env: [{ name: "A", value: "b" }] } }),
  ),
];

/** Times `tender sync plan` on a converged tree of `size` namespaces with 25 objects each, and on a tenth of it. */
export async function syncPlan({ size = 200 }) {
  const sandbox = await testSandbox({ controllers: [], crds: [] });
  const { dir, kubeconfig } = sandbox;
  async function sync(command, namespaces) {
    const tree = Object.fromEntries(range(namespaces).map((index) => [`team-${index}`, { objects }]));
    const folder = await writeFiles(join(dir, "tree"), treeFiles(tree));
    const began = performance.now();
    const run = tender("sync", command, folder, "--cluster", `hub=${kubeconfig}`, "--state", join(dir, "state"));
    assert.equal(await run.exit, 0, run.output().slice(-2000));
    if (command === "plan") assert.match(run.output(), /^Nothing to do/);
    return (performance.now() - began) / 1000;
  }
  try {
    const applySeconds = await sync("apply", size);
    const tenth = await sync("plan", Math.ceil(size / 10));
    const seconds = await sync("plan", size);
    report({ job: "sync-plan", size, objects: size * objects.length, seconds, toTenth: seconds / tenth, applySeconds });
  } finally {
    await sandbox.stop();
  }
}
