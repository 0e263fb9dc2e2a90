import * as z from "zod";
import type { ClusterRecord } from "#clusters/registry.ts";
import { parseStored, putStored } from "#journal/format.ts";
import type { Table } from "#journal/store.ts";
import type { Ports } from "#runtime/ports.ts";

export type KeyPorts = Pick<Ports, "registry" | "table">;

const UsedKey = z.object({ rotatedAt: z.number() });

/** Ingest may not write to the registry, so it notes here which rotation's key it has seen. */
const usedKey = (cluster: string) => ({ pk: `cluster#${cluster}`, sk: "key" });

async function isNewKeyUsed(table: Table, { name, rotatedAt }: ClusterRecord): Promise<boolean> {
  if (rotatedAt === undefined) return false;
  const item = await table.get(usedKey(name));
  return item !== undefined && parseStored(UsedKey, item).rotatedAt >= rotatedAt;
}

/** The keys that are accepted for the cluster now, the newest first. */
export async function validKeys(table: Table, cluster: ClusterRecord): Promise<ClusterRecord["bridgeKeys"]> {
  return (await isNewKeyUsed(table, cluster)) ? [cluster.bridgeKeys[0]] : cluster.bridgeKeys;
}

/** The named cluster, if one of its valid keys matches. The first use of a rotated key revokes the others. */
export async function clusterWithKey(
  { registry, table }: KeyPorts,
  name: string | undefined,
  fits: (key: string) => boolean,
): Promise<ClusterRecord | undefined> {
  const cluster = (await registry.clusters()).find((candidate) => candidate.name === name);
  const index = cluster?.bridgeKeys.findIndex(fits) ?? -1;
  if (!cluster || index < 0) return undefined;
  if (cluster.rotatedAt === undefined) return cluster;

  const isUsed = await isNewKeyUsed(table, cluster);
  if (index > 0) return isUsed ? undefined : cluster;
  if (!isUsed) await putStored(table, usedKey(cluster.name), { rotatedAt: cluster.rotatedAt });
  return cluster;
}
