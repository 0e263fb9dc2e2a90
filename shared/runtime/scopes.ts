import type { ClusterRecord } from "#clusters/registry.ts";
import type { Engine } from "#engine";
import type { Mode } from "#journal/records.ts";
import { describeIssue } from "#kube/errors.ts";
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

/** The registry keeps settings as they were written. This is what the engine's schema makes of them. */
export function settingsOf({ id, engine, settings }: Scope): unknown {
  const { data, error } = engine.settings.safeParse(settings);
  if (!error) return data;
  throw new Error(`The settings of ${id} are invalid (${describeIssue(error)}). Correct them in the registry.`);
}
