#!/usr/bin/env node
import "./environment.ts";
import { Command, CommanderError } from "commander";
import manifest from "#package" with { type: "json" };
import { codeOf, messageOf } from "#util/errors.ts";
import { addCommands } from "./commands.ts";
import { EXIT } from "./exit.ts";
import { printable } from "./terminal.ts";

const complain = (message: string) => console.error(`tender: ${printable(message)}`);

const program = new Command("tender")
  .description(manifest.description)
  .version(manifest.version)
  .configureOutput({ outputError: (message) => complain(message.replace(/^error: /, "")) })
  .exitOverride();
addCommands(program);

// It is not a failure if the reader of a pipe, such as `head`, closes it early.
process.stdout.on("error", (error) => codeOf(error) === "EPIPE" || complain(messageOf(error)));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) complain(messageOf(error));
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.done : EXIT.couldNotRun;
}
