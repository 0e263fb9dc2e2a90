import { execFileSync } from "node:child_process";
import { buffer } from "node:stream/consumers";
import { deserialize, serialize } from "node:v8";
import { measuredNode, percentiles, range, report } from "../figures.ts";

const PROCESSES = 3;
const MIB = 2 ** 20;

/** Its answer reads the wall time and the CPU time since now. The latter counts the collector's and compiler's threads. */
export function stopwatch() {
  const [began, used] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(used);
    return { ms: performance.now() - began, cpuMs: (user + system) / 1000 };
  };
}

/** Of each figure of the samples. */
export function medians(samples) {
  const median = (name) => percentiles(samples.map((sample) => sample[name])).p50Ms;
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, median(name)]));
}

/** The medians of what a program prints in a few new processes. It takes the input with `readInput`. */
export function inNewProcesses(program, value) {
  const options = { input: serialize(value), encoding: "utf8" } as const;
  return medians(
    range(PROCESSES).map(() => JSON.parse(execFileSync(...measuredNode("--expose-gc", program), options))),
  );
}

export async function readInput() {
  return deserialize(await buffer(process.stdin));
}

/** The most that this process has had, and what its heap holds once the garbage is gone. */
export function memory() {
  const peakMiB = process.resourceUsage().maxRSS / 1024;
  globalThis.gc();
  return { peakMiB, heldMiB: process.memoryUsage().heapUsed / MIB };
}

/** Reports the figures at a tenth of the size and at the whole, and then how many times larger each has become. */
export async function atTwoSizes(job, size, measure) {
  const tenth = await measure(size / 10);
  report({ job, size: size / 10, ...tenth });
  const whole = await measure(size);
  report({ job, size, ...whole });
  const ratios = Object.keys(whole).map((name) => [name, whole[name] / tenth[name]]);
  report({ job, timesATenth: Object.fromEntries(ratios) });
}
