import { join } from "node:path";
import { locateProgram } from "#infra/local/sandbox/binaries/locate.ts";
import type { Sandbox } from "#infra/local/sandbox/index.ts";
import { heading, print, shellCommand } from "#cli/terminal.ts";

export async function suggestNextSteps(sandbox: Sandbox, tenderUrl: string, examples: string): Promise<void> {
  const kubectl = (await locateProgram("kubectl")) ? "kubectl" : sandbox.kubectl;
  const suggest = (purpose: string, ...args: string[]) => {
    print(`# ${purpose}`, "dim");
    // Each line names the kubeconfig, so that one pasted alone cannot reach the user's own cluster.
    print(shellCommand([kubectl ?? "kubectl", "--kubeconfig", sandbox.kubeconfig, ...args]), "cyan");
  };

  heading("The cluster and Tender are still running");
  print(`kubeconfig   ${sandbox.kubeconfig}`);
  print(`Tender       ${tenderUrl}`);

  heading(kubectl ? "Try these in another terminal" : "Install kubectl, and try these in another terminal");
  suggest("Ask for all of the cohort's GPUs", "apply", "-f", join(examples, "04-your-turn.yaml"));
  suggest("See why that waits", "get", "workloads", "-A", "-o", "wide");
  suggest("Make room for it", "delete", "-f", join(examples, "02-borrow.yaml"));
  suggest("See it run, and complete ten seconds later", "get", "jobs,workloads", "-A");

  heading("Ctrl-C stops everything and removes the sandbox.");
}
