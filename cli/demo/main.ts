import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { messageOf } from "#kube/errors.ts";
import { CheckFailed, EXIT } from "./outcome.ts";
import { heading, printable } from "./terminal.ts";

// Relative to the bundle, dist/demo.js.
const EXAMPLES = fileURLToPath(new URL("../examples/quota/", import.meta.url));

const { once } = new Command("npm start --")
  .description("Starts a sandbox cluster and Tender, and shows two teams sharing GPU quota.")
  .option("--once", "exit when the demo has checked its results", false)
  .showSuggestionAfterError(false)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.couldNotRun))
  .parse()
  .opts<{ once: boolean }>();

const interrupt = new AbortController();
// Every signal is caught, not just the first: under npm, one Ctrl-C arrives twice.
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());
process.stdout.on("error", () => interrupt.abort());

async function main(): Promise<number> {
  heading("Tender demo: two teams share GPU quota, on a real Kubernetes API server");
  try {
    // Loaded late, so that the heading does not wait for it.
    const { runDemo } = await import("./run.ts");
    await runDemo({ examples: EXAMPLES, once, signal: interrupt.signal });
    return EXIT.done;
  } catch (error) {
    if (interrupt.signal.aborted) return EXIT.interrupted;
    console.error(printable(messageOf(error)));
    return error instanceof CheckFailed ? EXIT.checkFailed : EXIT.couldNotRun;
  }
}

process.exit(await main());
