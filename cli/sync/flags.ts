import { type Command, InvalidArgumentError, Option } from "commander";
import { splitAtCommas } from "#cli/flags.ts";
import { Caller, Options } from "#engines/sync/options.ts";
import type { TreeOptions } from "#engines/sync/tree/documents.ts";
import { describeIssue } from "#util/errors.ts";

export interface SyncFlags extends TreeOptions, Partial<Options> {
  external?: boolean;
  deletion: boolean;
}

export function callerOption(): Option {
  return new Option("--caller <name>", "which of several pipelines this is").argParser(parseCaller);
}

/** The flags whose values are a `TreeOptions`. */
export function addTreeFlags(command: Command): Command {
  return command
    .option("--user-keys <keys>", "the fields that name a user on every cluster, such as org_username", namesIn)
    .option("--support-role-ref", "bind an access entry's role as a Role, and not as a ClusterRole")
    .option("--repo-url <url>", "where the tree is published, for the html_url of Prometheus rules");
}

/** What `plan`, `apply` and `push` have in common. */
export function addSyncFlags(command: Command): Command {
  return addTreeFlags(command)
    .argument("<DIR>", "the tree, which holds data/ and resources/")
    .addOption(callerOption())
    .option("--all-callers <a,b>", "the callers that are still in service", (text) => namesIn(text).map(parseCaller))
    .option("--take-over", "take objects from other callers, and delete those of managed kinds that nobody owns")
    .option("--no-deletion", "prune nothing, and delete no namespace")
    .option("--allow-deletions", "let through the deletions that are held because they look like an accident")
    .option("--no-recycle-pods", "restart nothing for qontract.recycle")
    .addOption(new Option("--internal", "only the clusters that are internal").conflicts("external"))
    .option("--external", "only the clusters that are not");
}

export function optionsOf({ deletion, internal, external, ...flags }: SyncFlags): Options {
  return Options.parse({ ...flags, enableDeletion: deletion, internal: external ? false : internal });
}

function namesIn(text: string): string[] {
  return splitAtCommas(text).filter(Boolean);
}

function parseCaller(text: string): string {
  const { error } = Caller.safeParse(text);
  if (error) throw new InvalidArgumentError(`For a caller's name, ${describeIssue(error)}.`);
  return text;
}
