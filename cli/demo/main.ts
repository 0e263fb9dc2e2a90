import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { EXIT, interruptSignal } from "#cli/exit.ts";
import { printable } from "#cli/terminal.ts";
import { ignoreShellSettings } from "#infra/local/sandbox/shell.ts";
import { messageOf } from "#util/errors.ts";
import { CheckFailed } from "./check-failed.ts";
import { heading } from "./print.ts";

ignoreShellSettings();

// Relative to the bundle, dist/demo.js.
const EXAMPLES = fileURLToPath(new URL("../examples/quota/", import.meta.url));

const { once } = new Command("npm start --")
  .description("Starts sandbox clusters and Tender, and shows GPU quota, an add-on rollout and drift repair.")
  .option("--once", "exit when the demo has checked its results", false)
  .showSuggestionAfterError(false)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.couldNotRun))
  .parse()
  .opts<{ once: boolean }>();

const outputClosed = new AbortController();
process.stdout.on("error", () => outputClosed.abort());
const signal = AbortSignal.any([interruptSignal(), outputClosed.signal]);

async function main(): Promise<number> {
  heading("Tender demo: GPU quota, an add-on rollout and drift repair, on real Kubernetes API servers");
  try {
    // Loaded late, so that the heading does not wait for it.
    const { runDemo } = await import("./run.ts");
    await runDemo({ examples: EXAMPLES, once, signal });
    return EXIT.done;
  } catch (error) {
    if (signal.aborted) return EXIT.interrupted;
    console.error(printable(messageOf(error)));
    return error instanceof CheckFailed ? EXIT.foundProblem : EXIT.couldNotRun;
  }
}

process.exit(await main());
