import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";

/** A failure quotes both streams, since some programs explain themselves on standard output. */
export const run = (program, args, options = {}) =>
  promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });

/** Starts a Node program with just these variables. `output` is both of its streams so far. */
export function startScript(path, args, env) {
  const child = spawn(process.execPath, [path, ...args], { env, stdio: ["ignore", "pipe", "pipe"] });
  const printed = { output: "", stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      printed.output += text;
      printed[stream] += text;
    });
  }
  const exit = once(child, "close").then(([code]) => code);
  return { child, exit, output: () => printed.output, stdout: () => printed.stdout, stderr: () => printed.stderr };
}
