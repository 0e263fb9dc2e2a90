import { type Command, Option } from "commander";
import { check, type ScopeFinding } from "#api/routes/check.ts";
import { groupBy } from "#util/group-by.ts";
import { counted } from "#util/words.ts";
import { call } from "./client.ts";
import { EXIT } from "./exit.ts";
import { outputOption, type ScopeFlags } from "./flags.ts";
import { clustersWithScopes, forEachCluster } from "./fleet.ts";
import { line, printAs } from "./output.ts";
import { type Style, styled } from "./terminal.ts";

const STATUS_STYLES: Record<ScopeFinding["status"], Style> = { passed: "green", warning: "yellow", failed: "red" };

interface Flags extends ScopeFlags {
  mode: "observe" | "active";
}

export function addCheck(program: Command): void {
  const mode = new Option("--mode <mode>", "with observe, what only a hand-over needs is just a warning");
  program
    .command("check")
    .description("Check that Tender is healthy and ready to take over; exit 1 if a check fails")
    .option("--cluster <name>", "only this cluster")
    .option("--engine <name>", "only this engine")
    .addOption(mode.choices(["observe", "active"]).default("active"))
    .addOption(outputOption())
    .addHelpText("after", "\nExamples:\n  tender check\n  tender check --cluster prod --engine quota")
    .action(async ({ cluster, engine, mode, output }: Flags) => {
      const { clusters, leftOut } = await clustersWithScopes({ cluster, engine });
      const answers = await forEachCluster(clusters, (cluster) => call(check, { cluster, engine, mode }));
      const findings = answers.flatMap((answer) => answer.findings);
      const count = (wanted: string) => findings.filter(({ status }) => status === wanted).length;
      const passed = count("failed") === 0 && !leftOut;
      printAs(output, { passed, findings, leftOut }, () => {
        printFindings(findings);
        const [failures, warnings] = [count("failed"), count("warning")];
        const verdict =
          failures > 0
            ? `${failures} of ${findings.length} checks failed`
            : `The checks passed${leftOut ? " on the clusters that could be read" : ""}`;
        line(`${verdict}${warnings > 0 ? `, with ${counted(warnings, "warning")}` : ""}.`);
      });
      if (!passed) process.exitCode = EXIT.foundProblem;
    });
}

export function printFindings(findings: ScopeFinding[]): void {
  for (const [scope, own] of groupBy(findings, (finding) => finding.scope)) {
    line(scope, "bold");
    for (const { status, check, message, remedy } of own) {
      console.log(`  ${styled(status.padEnd(9), STATUS_STYLES[status])}${styled(check.padEnd(14) + message)}`);
      if (remedy) line(" ".repeat(25) + remedy, "cyan");
    }
    line();
  }
}
