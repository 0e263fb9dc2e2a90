import { defineConfig } from "vitest/config";
import { ignoreShellSettings } from "./infra/local/sandbox/shell.ts";

// Workers, and the programs that tests start, inherit the result.
ignoreShellSettings();

/** Files that start control planes run one at a time, after the rest. */
const withControlPlanes = (name: string, groupOrder: number) => ({
  extends: true as const,
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    fileParallelism: false,
    sequence: { groupOrder },
    maxConcurrency: 8,
    testTimeout: 120_000,
    hookTimeout: 600_000,
  },
});

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/{system,slow}/**"],
          isolate: false,
          maxWorkers: "100%",
          testTimeout: 60_000,
        },
      },
      withControlPlanes("system", 1),
      withControlPlanes("slow", 2),
    ],
  },
});
