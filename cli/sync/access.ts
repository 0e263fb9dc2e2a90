import type { Command } from "commander";
import { EXIT } from "#cli/exit.ts";
import { type Format, outputOption } from "#cli/flags.ts";
import { line, printAs, remark } from "#cli/output.ts";
import { printTable } from "#cli/terminal.ts";
import { describeProblem } from "#engines/sync/bundle.ts";
import { accessOf, type ClusterAccess } from "#engines/sync/tree/access.ts";
import type { TreeOptions } from "#engines/sync/tree/documents.ts";
import { openTree } from "#infra/local/tree.ts";
import { SetupError } from "#util/errors.ts";
import { addTreeFlags } from "./flags.ts";

export function addAccess(sync: Command): void {
  addTreeFlags(sync.command("access"))
    .description("List the clusters that a tree lets a person reach")
    .argument("<DIR>", "the tree, which holds data/ and resources/")
    .argument("<user>", "their org_username, github_username, name or file")
    .addOption(outputOption())
    .action(showAccess);
}

function showAccess(directory: string, user: string, flags: TreeOptions & { output: Format }): void {
  const { users, clusters, problems } = accessOf(openTree(directory), user, Date.now(), flags);
  const errors = problems.map(describeProblem);
  if (users.length > 1) throw new SetupError(`Several people go by "${user}". Name one by file: ${users.join(", ")}.`);
  if (users.length === 0)
    errors.push(`No user in ${directory} has the org_username, github_username or name "${user}".`);

  printAs(flags.output, { user, clusters, errors }, () => {
    if (clusters.length > 0) printClusters(clusters);
    else if (users.length > 0) line(`${user} can reach no cluster.`);
    for (const error of errors) remark(`error: ${error}`);
  });
  if (errors.length > 0) process.exitCode = EXIT.foundProblem;
}

function printClusters(clusters: ClusterAccess[]): void {
  const rows = clusters.flatMap(({ cluster, grants }) =>
    grants.map(({ as, namespace = "(all)", kind, name, role, expires = "never" }) => [
      cluster,
      as,
      namespace,
      `${kind}/${name}`,
      role,
      expires,
    ]),
  );
  printTable(["CLUSTER", "AS", "NAMESPACE", "GIVEN", "BY ROLE", "EXPIRES"], rows);
}
