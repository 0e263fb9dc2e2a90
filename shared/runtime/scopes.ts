import type { ApiFor } from "#clusters/api.ts";
import type { ClusterRecord } from "#clusters/registry.ts";
import type { Controller, Engine } from "#contract/engine.ts";
import { readScopeId, scopeId } from "#journal/names.ts";
import type { Mode } from "#journal/records.ts";
import type { Resource } from "#kube/object.ts";
import { describeIssue } from "#util/errors.ts";
import type { Ports, ReconcilePorts } from "./ports.ts";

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
    return { id: scopeId(engine.name, cluster.name), cluster: cluster.name, hub, engine, registeredMode, settings };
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
  const name = readScopeId(id).cluster;
  const cluster = (await ports.registry.clusters(name)).find((record) => record.name === name);
  return cluster && scopesOf(cluster, ports.engines).find((scope) => scope.id === id);
}

/** A controller, with the settings that its views must carry. */
export type ScopeController = Controller & { settings: unknown };

const controllers = new WeakMap<Scope, ScopeController>();

/** The scope's engine, opened with its settings. The registry keeps those as they were written, so this may throw. */
export function controllerOf(scope: Scope): ScopeController {
  const known = controllers.get(scope);
  if (known) return known;
  const { data: settings, error } = scope.engine.settings.safeParse(scope.settings);
  if (error)
    throw new Error(`The settings of ${scope.id} are invalid (${describeIssue(error)}). Correct them in the registry.`);
  const controller = { ...scope.engine.open(settings), settings };
  controllers.set(scope, controller);
  return controller;
}

/** For what must also work while a scope's settings are invalid, such as pausing it or removing its cluster. */
export function controllerOrDefault(scope: Scope): Controller {
  const isValid = controllers.has(scope) || scope.engine.settings.safeParse(scope.settings).success;
  return isValid ? controllerOf(scope) : defaultController(scope.engine);
}

const defaultControllers = new WeakMap<Engine, Controller>();

/** For what is asked of an engine apart from any scope, such as the kinds that it shows. */
export function defaultController(engine: Engine): Controller {
  const controller = defaultControllers.get(engine) ?? engine.open(engine.settings.parse({}));
  defaultControllers.set(engine, controller);
  return controller;
}

/** Returns a function that gives the API of the cluster that holds a resource. */
export async function connect(ports: ReconcilePorts, scope: Scope): Promise<ApiFor> {
  const own = await ports.connect(scope.cluster);
  const hub = scope.hub === undefined ? own : await ports.connect(scope.hub);
  return (resource) => (clusterOf(scope, resource) === scope.cluster ? own : hub);
}
