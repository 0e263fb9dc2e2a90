import { type Command, Option } from "commander";
import { createToken, listTokens, revokeToken } from "#api/routes/tokens.ts";
import { Role } from "#clusters/tokens.ts";
import { call } from "./client.ts";
import { type Format, outputOption, splitAtCommas } from "./flags.ts";
import { line, printAs, remark } from "./output.ts";
import { printTable } from "./terminal.ts";

const EXAMPLES = `
Examples:
  TENDER_TOKEN=$(tender token create ci --role operator)
  tender token create team-a -n team-a,team-a-dev
  tender token revoke ci`;

export function addToken(program: Command): void {
  const token = program.command("token").description("Create, list and revoke API tokens");
  token.addHelpText("after", EXAMPLES);
  token
    .command("create")
    .description("Print a new token. Only its hash is stored")
    .argument("<name>", "as the history will show it")
    .addOption(new Option("--role <role>", "a viewer changes nothing").choices(Role.options).default("viewer"))
    .option("-n, --namespace <a,b>", "confine a viewer to these; may be repeated", collectNames)
    .addOption(outputOption())
    .action(async (name: string, flags: { role: Role; namespace?: string[]; output: Format }) => {
      const answer = await call(createToken, { name, role: flags.role, namespaces: flags.namespace });
      printAs(flags.output, answer, () => line(answer.token));
      remark(`This ${flags.role}'s token is shown only now.`);
    });
  token
    .command("list")
    .description("List the tokens, without their values")
    .addOption(outputOption())
    .action(async ({ output }: { output: Format }) => {
      const answer = await call(listTokens, {});
      const rows = answer.items.map((one) => [one.name, one.role, one.namespaces?.join(",") ?? "all", one.createdAt]);
      printAs(output, answer, () => printTable(["NAME", "ROLE", "NAMESPACES", "CREATED"], rows));
    });
  token
    .command("revoke")
    .description("End a token")
    .argument("<name>")
    .addOption(outputOption())
    .action(async (name: string, { output }: { output: Format }) => {
      printAs(output, await call(revokeToken, { name }), () => line(`Token ${name} is revoked.`));
    });
}

function collectNames(text: string, earlier: string[] = []): string[] {
  return [...new Set([...earlier, ...splitAtCommas(text)])];
}
