import { appendFile, chmod, mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readTextFile } from "#clusters/text-file.ts";
import { codeOf, messageOf, SetupError } from "#util/errors.ts";

/** What the host keeps in its data folder. */
const ENTRIES = ["table", "registry", "token", "webhook.json"];
/** In the words of Node and of LevelDB. */
const DISK_FULL = /ENOSPC|EDQUOT|EFBIG|No space left|quota exceeded|File too large/i;

/**
 * Makes the folder if need be, and keeps what is in it from other users and from Git. A folder that also holds other
 * things, such as a checkout, is not the host's to close, so there only its own entries are.
 */
export async function prepareDataFolder(data: string): Promise<void> {
  try {
    await mkdir(data, { recursive: true, mode: 0o700 });
    const names = await readdir(data);
    const isShared = names.some((name) => ![...ENTRIES, ".gitignore", "lost+found"].includes(name));
    await ignoreInGit(data, isShared ? ENTRIES.map((name) => `/${name}`) : ["*"]);
    // The folder may be a volume that another user owns.
    if (!isShared) await chmod(data, 0o700).catch(() => {});
    for (const name of ["table", "registry"]) await mkdir(join(data, name), { recursive: true, mode: 0o700 });
    await makePrivate(data, (name) => ENTRIES.includes(name));
  } catch (cause) {
    throw (
      diskFullError(data, cause) ?? new SetupError(`Cannot use the folder ${data}: ${messageOf(cause)}. Check --data.`)
    );
  }
}

async function ignoreInGit(data: string, patterns: string[]): Promise<void> {
  const path = join(data, ".gitignore");
  const text = (await readTextFile(path).catch(unlessMissing)) ?? "";
  const lines = text.split(/\r?\n/);
  const missing = lines.includes("*") ? [] : patterns.filter((pattern) => !lines.includes(pattern));
  if (missing.length > 0) await appendFile(path, `${lines.at(-1) ? "\n" : ""}${missing.join("\n")}\n`, { mode: 0o600 });
}

async function makePrivate(folder: string, chooses = (_name: string) => true): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (!chooses(entry.name) || entry.isSymbolicLink()) continue;
    const path = join(folder, entry.name);
    // A host that runs in this folder may have removed it since.
    await chmod(path, entry.isDirectory() ? 0o700 : 0o600).catch(unlessMissing);
    if (entry.isDirectory()) await makePrivate(path);
  }
}

/** The file is replaced whole or not at all, even on a full disk. */
export async function writePrivately(path: string, text: string): Promise<void> {
  const temporary = `${path}.${crypto.randomUUID()}`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(temporary, text, { mode: 0o600, flush: true });
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw diskFullError(path, error) ?? error;
  }
}

/** Undefined unless the failure is that of a full disk. */
export function diskFullError(path: string, cause: unknown): SetupError | undefined {
  if (!DISK_FULL.test(messageOf(cause))) return undefined;
  const remedy = "Free some space on that disk, and start again. Nothing that was acknowledged is lost.";
  return new SetupError(`Cannot write to ${path}: the disk is full (${messageOf(cause)}). ${remedy}`, { cause });
}

export function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
}
