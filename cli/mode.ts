import { Argument, type Command } from "commander";
import type { InputOf, ReplyOf } from "#api/route.ts";
import { mode as setMode } from "#api/routes/mode.ts";
import { ModeName } from "#journal/records.ts";
import { printFindings } from "./check.ts";
import { call } from "./client.ts";
import { EXIT } from "./exit.ts";
import { outputOption, type ScopeFlags } from "./flags.ts";
import { clustersWithScopes, forEachCluster, forEachClusterThatAnswers } from "./fleet.ts";
import { line, printAs, remark } from "./output.ts";

const REFUSED = "Refused, and no mode was changed. --force skips the checks of leader Leases, access and RBAC.";

interface Flags extends ScopeFlags {
  force?: boolean;
}

export function addMode(program: Command): void {
  program
    .command("mode")
    .description("Hand over to Tender, hand back, or pause")
    .addArgument(
      new Argument("<mode>", "observe writes nothing; paused also decides nothing").choices(ModeName.options),
    )
    .option("--cluster <name>", "only this cluster (default: all)")
    .option("--engine <name>", "only this engine (default: all)")
    .option("--force", "go active even if the controller that Tender replaces still runs, or cannot be checked")
    .addOption(outputOption())
    .addHelpText("after", "\nExamples:\n  tender mode active --cluster prod --engine quota\n  tender mode paused")
    .action(async (mode: ModeName, { cluster, engine, force, output }: Flags) => {
      const { clusters, leftOut } = await clustersWithScopes({ cluster, engine });
      const answer = await change(clusters, { mode, engine, force });
      const { scopes, refusals } = answer;
      printAs(output, { ...answer, leftOut }, () => {
        printFindings(refusals.map((refusal) => ({ ...refusal, status: "failed" })));
        for (const { scope, was, webhookProblem } of scopes) {
          line(was === mode ? `${scope} stays in ${mode} mode.` : `${scope} is in ${mode} mode, and was in ${was}.`);
          if (webhookProblem) line(`Its webhooks have not followed: ${webhookProblem}`, "red");
        }
      });
      if (refusals.length > 0) remark(REFUSED);
      const hasProblem = leftOut !== undefined || refusals.length > 0 || scopes.some((one) => one.webhookProblem);
      if (hasProblem) process.exitCode ??= EXIT.foundProblem;
    });
}

/** Checks every cluster before it changes any. */
async function change(clusters: string[], request: Omit<InputOf<typeof setMode>, "cluster">) {
  const send = (how: { dryRun: true } | { force: true }) => (cluster: string) =>
    call(setMode, { ...request, ...how, cluster });
  const mustCheck = request.mode === "active" && !request.force;
  const trial = mustCheck ? joined(await forEachCluster(clusters, send({ dryRun: true }))) : undefined;
  return trial?.refusals.length ? trial : joined(await forEachClusterThatAnswers(clusters, send({ force: true })));
}

function joined(answers: ReplyOf<typeof setMode>[]) {
  return { scopes: answers.flatMap(({ scopes }) => scopes), refusals: answers.flatMap(({ refusals }) => refusals) };
}
