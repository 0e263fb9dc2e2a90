import type { ClusterRecord } from "#clusters/registry.ts";
import type { Engine } from "#contract/engine.ts";
import type { Mode } from "#journal/records.ts";
import { describeIssue } from "#util/errors.ts";
import type { Resource } from "#kube/object.ts";
import type { Ports } from "./ports.ts";

/** One engine on one cluster, with one journal and one order of decisions. */
export interface Scope {
  id: string;
  cluster: string;
  /** The one other cluster that it may reach: its registered hub, if its engine runs on members. */
  hub: string | undefined;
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
    const hub = engine.runsOn === "member" ? cluster.hub : undefined;
    return { id: `${engine.name}/${cluster.name}`, cluster: cluster.name, hub, engine, registeredMode, settings };
  });
}

export function clustersOf({ cluster, hub }: Scope): string[] {
  return hub === undefined ? [cluster] : [cluster, hub];
}

/** The cluster that holds the resource. */
export function clusterOf({ id, cluster, hub }: Scope, { on }: Pick<Resource, "on">): string {
  if (on !== "hub") return cluster;
  if (hub === undefined) throw new Error(`${id} asks for its hub, which only an engine that runs on members has.`);
  return hub;
}

export async function allScopes({ registry, engines }: Pick<Ports, "registry" | "engines">): Promise<Scope[]> {
  return (await registry.clusters()).flatMap((cluster) => scopesOf(cluster, engines));
}

export async function findScope(ports: Pick<Ports, "registry" | "engines">, id: string): Promise<Scope | undefined> {
  const name = id.slice(id.indexOf("/") + 1);
  const cluster = (await ports.registry.clusters(name)).find((record) => record.name === name);
  return cluster && scopesOf(cluster, ports.engines).find((scope) => scope.id === id);
}

/** The registry keeps settings as they were written. This is what the engine's schema makes of them. */
export function settingsOf({ id, engine, settings }: Scope): unknown {
  const { data, error } = engine.settings.safeParse(settings);
  if (!error) return data;
  throw new Error(`The settings of ${id} are invalid (${describeIssue(error)}). Correct them in the registry.`);
}
