import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { newBridgeKey } from "#clusters/bridge-protocol.ts";
import { type ClusterRecord, parseClusterRecord } from "#clusters/registry.ts";
import { readTextFile } from "#clusters/text-file.ts";
import type { ModeName } from "#journal/records.ts";
import { codeOf, messageOf, SetupError } from "#kube/errors.ts";

interface Registration {
  name: string;
  hub: string | undefined;
  engines: string[];
  mode: ModeName;
  /** By engine, as they were written. */
  settings?: Record<string, unknown>;
}

/** Writes the cluster's record under `DATA/registry`. Its keys stay; all else is as given now. */
export async function register(data: string, registration: Registration): Promise<ClusterRecord> {
  const { name, hub, engines, mode, settings } = registration;
  const folder = join(data, "registry");
  const path = join(folder, `${name}.json`);
  const old = await readRecord(path);
  const entries = engines.map((engine) => {
    // Later than the last mode even if the clock has been set back, or that mode would go on holding.
    const since = Math.max(Date.now(), (old?.engines[engine]?.since ?? 0) + 1);
    return [engine, { mode, since, settings: settings?.[engine] ?? {} }] as const;
  });
  const bridgeKeys = old?.bridgeKeys ?? [newBridgeKey()];
  const record: ClusterRecord = { format: 1, name, hub, bridgeKeys, engines: Object.fromEntries(entries) };

  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(`${path}.new`, `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600 });
  await rename(`${path}.new`, path);
  return record;
}

async function readRecord(path: string): Promise<ClusterRecord | undefined> {
  try {
    return parseClusterRecord(await readTextFile(path));
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return undefined;
    throw new SetupError(
      `Cannot read ${path} (${messageOf(cause)}). Restore it, or delete it to register the cluster anew.`,
      { cause },
    );
  }
}
