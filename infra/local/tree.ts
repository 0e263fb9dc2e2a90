import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import type { TreeFiles } from "#engines/sync/tree/documents.ts";
import { codeOf, messageOf, SetupError } from "#util/errors.ts";

const MAX_FILE_MEBIBYTES = 4;
const MAX_TREE_MEBIBYTES = 256;
const MAX_DOCUMENTS = 200_000;

const CAUSES: Record<string, string> = {
  ENOENT: "it does not exist",
  ENOTDIR: "it does not exist",
  EACCES: "permission is denied",
  ELOOP: "its symbolic links form a loop",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text. Save it as UTF-8",
};

/** Lists a tree's documents. Files are read when asked for, so a manifest that nothing names costs nothing. */
export function openTree(directory: string): TreeFiles {
  if (!statSync(join(directory, "data"), { throwIfNoEntry: false })?.isDirectory()) {
    throw new SetupError(`${directory} has no data folder. Name the folder that holds data/ and resources/.`);
  }
  const root = realpathSync.native(directory);
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let bytesRead = 0;

  function read(path: string): string {
    const file = locate(root, path);
    const stats = statSync(file);
    // A folder is read only where it could not be listed, and listing it again gives the cause.
    if (stats.isDirectory()) readdirSync(file);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MAX_FILE_MEBIBYTES * 2 ** 20) {
      throw new Error(`it is larger than the limit of ${MAX_FILE_MEBIBYTES} MiB`);
    }
    bytesRead += stats.size;
    if (bytesRead > MAX_TREE_MEBIBYTES * 2 ** 20) {
      throw new SetupError(`The files of ${directory} are larger than the limit of ${MAX_TREE_MEBIBYTES} MiB in all.`);
    }
    return decoder.decode(readFileSync(file));
  }

  return {
    documents: listDocuments(root),
    read(path) {
      try {
        return read(path);
      } catch (cause) {
        throw cause instanceof SetupError
          ? cause
          : new Error(CAUSES[codeOf(cause) ?? ""] ?? messageOf(cause), { cause });
      }
    },
  };
}

function locate(root: string, path: string): string {
  const real = realpathSync.native(join(root, path));
  if (!real.startsWith(join(root, sep))) throw new Error("it leads out of the tree");
  return real;
}

function listDocuments(root: string): string[] {
  const documents: string[] = [];
  const listed = new Set<string>();
  // Links come last, so that a folder is known by its own name, and a loop of links ends.
  const [folders, links] = [["data"], new Array<string>()];
  for (let path = folders.pop(); path !== undefined; path = folders.pop() ?? links.pop()) {
    try {
      const real = locate(root, path);
      if (listed.has(real)) continue;
      listed.add(real);
      for (const entry of readdirSync(real, { withFileTypes: true })) {
        const child = `${path}/${entry.name}`;
        if (entry.name.startsWith(".")) continue;
        if (entry.isDirectory()) folders.push(child);
        else if (/\.(ya?ml|json)$/i.test(entry.name)) documents.push(child);
        else if (entry.isSymbolicLink()) links.push(child);
      }
    } catch (error) {
      // Reading it fails the same way, which reports it: what it hides must not pass for removed.
      if (codeOf(error) !== "ENOTDIR") documents.push(path);
    }
    if (documents.length > MAX_DOCUMENTS) {
      throw new SetupError(`${root} has more than the limit of ${MAX_DOCUMENTS} documents.`);
    }
  }
  return documents.sort();
}
