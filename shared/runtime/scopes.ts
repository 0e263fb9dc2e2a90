import type { ClusterRecord } from "#clusters/registry.ts";
import type { Engine } from "#engine";
import type { Mode } from "#journal/records.ts";
import type { Ports } from "./ports.ts";

/** One engine on one cluster, with one journal and one order of decisions. */
export interface Scope {
  id: string;
  cluster: string;
  engine: Engine;
  registeredMode: Mode;
  settings: unknown;
}

export function scopesOf(cluster: ClusterRecord, engines: readonly Engine[]): Scope[] {
  const role = cluster.hub === undefined ? "hub" : "member";
  return engines.flatMap((engine) => {
    const record = cluster.engines[engine.name];
    if (!record || (engine.runsOn ?? role) !== role) return [];
    const { settings, ...registeredMode } = record;
    return { id: `${engine.name}/${cluster.name}`, cluster: cluster.name, engine, registeredMode, settings };
  });
}

export async function allScopes({ registry, engines }: Pick<Ports, "registry" | "engines">): Promise<Scope[]> {
  return (await registry.clusters()).flatMap((cluster) => scopesOf(cluster, engines));
}
