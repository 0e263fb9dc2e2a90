import { join } from "node:path";
import * as z from "zod";
import { Clusters } from "#cli/sync/clusters.ts";
import { type Result, syncOnce } from "#cli/sync/once.ts";
import { printActions } from "#cli/sync/print.ts";
import { Options } from "#engines/sync/options.ts";
import { loadTree } from "#engines/sync/tree/load.ts";
import { openSecretFolder } from "#infra/local/secrets.ts";
import { openTree } from "#infra/local/tree.ts";
import { describeRef } from "#kube/object.ts";
import { secretsIn } from "#runtime/tasks/cluster-io.ts";
import type { Narrator } from "./narrator.ts";
import { heading, INDENT, print } from "./print.ts";

const WEB = { apiVersion: "apps/v1", kind: "Deployment", namespace: "storefront", name: "web" };
const Scaled = z.object({ spec: z.object({ replicas: z.int() }) });

export async function tellSyncStory(narrator: Narrator, kubeconfig: string, state: string): Promise<void> {
  const { cluster } = narrator;
  async function sync(command: "plan" | "apply"): Promise<void> {
    print(`$ tender sync ${command} examples/sync --cluster hub=$KUBECONFIG --secrets examples/sync/secrets`, "cyan");
    const dryRun = command === "plan";
    const run = () => syncExample(narrator.examples, kubeconfig, state, dryRun);
    printActions((await narrator.check("The run", { errors: [] }, run)).actions, dryRun, INDENT);
  }

  heading("10. A directory of YAML files becomes a namespace, with its Secret and its role bindings");
  await sync("apply");

  heading("11. Someone scales its Deployment by hand. A plan shows the field, and an apply puts it back");
  print("$ kubectl scale deployment web -n storefront --replicas 9", "cyan");
  await cluster.patch(WEB, { spec: { replicas: 9 } });
  await sync("plan");
  await sync("apply");
  await narrator.check(describeRef(WEB), { replicas: 2 }, async () => Scaled.parse(await cluster.get(WEB)).spec);
}

async function syncExample(folder: string, kubeconfig: string, state: string, dryRun: boolean): Promise<Result> {
  const secret = secretsIn(await openSecretFolder(join(folder, "secrets")));
  const tree = loadTree(openTree(folder));
  const clusters = await Clusters.open([{ name: "hub", kubeconfig }], secret);
  const once = { tree, options: Options.parse({}), dryRun, clusters, secret, state, timeoutMs: 0 };
  return syncOnce(once).finally(() => clusters.close());
}
