// Builds the executables and the bridge, and with --lambda the function bundles.
import { rmSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";
import { standalone } from "./standalone.mjs";

const { outputFiles } = await build({
  entryPoints: ["console/index.html", "console/icon.svg", "console/main.tsx", "console/main.css"],
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  format: "esm",
  target: "es2023",
  minify: true,
  outdir: "dist",
  write: false,
  logLevel: "warning",
});
const consoleFiles = JSON.stringify(Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text])));

const common = {
  logLevel: "warning",
  // The console goes inside whichever bundle serves it; see shared/api/console.ts.
  define: { CONSOLE_FILES: JSON.stringify(consoleFiles) },
};

if (process.argv.includes("--lambda")) {
  for (const name of ["api", "ingest", "reconcile", "resync", "webhook"]) {
    const entryPoints = { index: `infra/aws/${name}.ts` };
    // What is imported on demand, such as sync's template interpreter, gets a file of its own.
    await build({ ...common, ...standalone, entryPoints, outdir: `dist/lambda/${name}`, splitting: true });
  }
} else {
  rmSync("dist", { recursive: true, force: true });
  await build({
    ...common,
    entryPoints: { tender: "cli/main.ts", demo: "cli/demo/main.ts", "after-deploy": "infra/aws/after-deploy.ts" },
    outdir: "dist",
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node20.19",
    packages: "external",
    splitting: true,
    chunkNames: "[name]-[hash]",
  });
  await build({ ...common, ...standalone, entryPoints: { bridge: "infra/bridge/main.ts" }, outdir: "dist/bridge" });
}
