import { readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Folder, RecordStore } from "#clusters/stored-registry.ts";
import { readTextFile } from "#clusters/text-file.ts";
import { unlessMissing, writePrivately } from "./data-folder.ts";

const SUFFIX = ".json";

/** Clusters are `DATA/registry/NAME.json`, and each other folder is one beside them. */
export function fileStore(data: string): RecordStore {
  const folderOf = (folder: Folder) => join(data, "registry", folder === "clusters" ? "" : folder);
  const pathOf = (folder: Folder, name: string) => join(folderOf(folder), encodeURIComponent(name) + SUFFIX);
  return {
    get: (folder, name) => readTextFile(pathOf(folder, name)).catch(unlessMissing),
    async list(folder) {
      const texts = new Map<string, string>();
      const files = (await readdir(folderOf(folder)).catch(unlessMissing)) ?? [];
      for (const file of files.filter((one) => one.endsWith(SUFFIX) && !one.startsWith("."))) {
        // A file that is not UTF-8 then fails as a record, and takes no other with it.
        const text = await readFile(join(folderOf(folder), file), "utf8").catch(unlessMissing);
        if (text !== undefined) texts.set(file.slice(0, -SUFFIX.length), text);
      }
      return texts;
    },
    put: (folder, name, text) => writePrivately(pathOf(folder, name), text),
    delete: (folder, name) => rm(pathOf(folder, name), { force: true }),
  };
}
