// Takes each safety rule out of the source, one at a time and only in memory, and prints what notices.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { Command } from "commander";
import { startVitest } from "vitest/node";
import { MUTATIONS } from "../test/mutation/mutations.mjs";
import { bundle } from "./bundle.mjs";

const bundleSimulation = (name, plugins) => bundle("test/simulation/main.ts", { name, plugins });

const options = new Command("npm run mutate --")
  .option("--only <pattern>", "the rules that match this regular expression", "")
  .option("--seeds <count>", "how many seeds may look for each", "2000")
  .parse()
  .opts();

function mutated({ file, find, put }) {
  const source = readFileSync(file, "utf8");
  if (!source.includes(find)) throw new Error(`${file} no longer holds "${find}". Restate its mutation.`);
  return source.replace(find, () => put);
}

async function firstFailedTest({ test, name }, plugins) {
  const env = { AWS_EC2_METADATA_DISABLED: "true", AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true" };
  const options = { config: false, watch: false, reporters: [{}], testNamePattern: name, testTimeout: 60_000, env };
  const vitest = await startVitest("test", [test], options, { plugins });
  const [failed] = vitest.state.getTestModules().flatMap((module) => [...module.children.allTests("failed")]);
  await vitest.close();
  return failed?.fullName;
}

async function catchByTest(mutation) {
  const load = (id) => (id === resolve(mutation.file) ? mutated(mutation) : undefined);
  const failed = await firstFailedTest(mutation, [{ name: "mutation", enforce: "pre", load }]);
  if (failed && (await firstFailedTest(mutation, [])))
    throw new Error(`${mutation.test} fails without the mutation too.`);
  return failed && `\`${mutation.test}\`: ${failed.replaceAll(" > ", " ")}`;
}

async function catchBySeed(mutation) {
  const load = ({ path }) =>
    path === resolve(mutation.file) ? { contents: mutated(mutation), loader: "ts" } : undefined;
  const mutant = await bundleSimulation("mutant", [
    { name: "mutation", setup: (build) => build.onLoad({ filter: /\.ts$/ }, load) },
  ]);
  const engine = mutation.engine ? ["--engine", mutation.engine] : [];
  const run = (bundle, ...flags) => spawnSync(process.execPath, [bundle, ...engine, ...flags], { encoding: "utf8" });

  const { stdout, stderr } = run(mutant, "--seeds", options.seeds, "--bail");
  if (!stdout) throw new Error(`The simulation did not run: ${stderr}`);
  const [, seed, check] = /^Seed (\d+) failed.*?"(.+?)" is broken/m.exec(stdout) ?? [];
  if (!seed) return undefined;
  if (run(await bundleSimulation("unmutated"), "--seed", seed).status !== 0)
    throw new Error(`Seed ${seed} fails without the mutation too.`);
  return `${[mutation.engine, "seed", seed].join(" ").trim()}: guarantee ${check.replace(" ", ", ")}`;
}

const chosen = MUTATIONS.filter(({ rule }) => rule.match(options.only));
let caught = 0;
console.log("| taken away | caught by |\n| --- | --- |");
for (const mutation of chosen) {
  const catcher = await (mutation.test ? catchByTest : catchBySeed)(mutation);
  if (catcher) caught++;
  console.log(`| ${mutation.rule} | ${catcher ?? "**nothing**"} |`);
}
console.log(`\n${caught} of ${chosen.length} mutations were caught.`);
// Vitest sets this for the failures that were hoped for.
process.exitCode = caught > 0 && caught === chosen.length ? 0 : 1;
