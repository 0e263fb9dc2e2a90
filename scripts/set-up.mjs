// Makes a checkout ready to run: installs what the lockfile names unless that is done, and builds.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const isInstalled = changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json");
if (!isInstalled) console.log("Installing dependencies (first run, or the lockfile has changed)…");
try {
  // Installing builds too, through the prepare script.
  execSync(isInstalled ? "node scripts/build.mjs" : "npm ci --include=dev --no-audit --no-fund", { stdio: "inherit" });
} catch {
  process.exit(2);
}
