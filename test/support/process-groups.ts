import { execFileSync } from "node:child_process";

/** Those that have not ended; one that only waits to be reaped has. */
function liveProcesses() {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid=,pgid=,stat=,comm="], { encoding: "utf8" });
  const rows = table
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
  return rows
    .map(([pid, parent, group, state, name]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      state,
      name,
    }))
    .filter(({ state }) => !state.startsWith("Z"));
}

/** The process groups that a process's children lead. A sandbox gives each of its programs one. */
export function childGroups(parent = process.pid): number[] {
  return liveProcesses()
    .filter((child) => child.parent === parent && child.pid === child.group)
    .map(({ group }) => group);
}

export function survivorsIn(groups: number[]): string[] {
  return liveProcesses()
    .filter(({ group }) => groups.includes(group))
    .map(({ name }) => name);
}
