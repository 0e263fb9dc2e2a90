import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder for one test. A concurrent test gives its own context. */
export async function tempFolder(context = { onTestFinished }, prefix = "tender-test-") {
  const folder = await mkdtemp(join(tmpdir(), prefix));
  context.onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** Its name has a space and a quote, for code that passes paths to a shell. */
export const awkwardFolder = (context?) => tempFolder(context, "tender test's-");

/** Returns its path. */
export async function tempFile(name, content) {
  const path = join(await tempFolder(), name);
  await writeFile(path, content);
  return path;
}
