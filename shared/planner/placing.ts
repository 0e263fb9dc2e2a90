import type { Answer, Served } from "#contract/engine.ts";
import { HttpError } from "#http/errors.ts";
import type { Fields } from "#util/json.ts";
import { describeObject, groupOf } from "#kube/object.ts";
import { controllerOf } from "#runtime/scopes.ts";
import { type Address, DEFINITIONS, inOtherVersion, isSecret, NAMESPACES } from "./address.ts";
import type { Manifest } from "./manifests.ts";
import type { Applied } from "./schema.ts";
import type { World } from "./world.ts";

/** A manifest and where it would go. Its kind is missing where the cluster does not serve that. */
export interface Placed {
  manifest: Manifest;
  cluster: string;
  namespace: string | undefined;
  served: Served | undefined;
}

export type Outcome = Pick<Applied, "outcome" | "message">;

/** The object that a manifest is for, in the version that its engine reads. */
export interface Target {
  address: Address;
  convert: (manifest: Fields) => Fields;
}

export async function place(
  world: World,
  manifest: Manifest,
  cluster: string,
  given: string | undefined,
): Promise<Placed> {
  const { apiVersion, kind, file, name } = manifest;
  const asked = { group: groupOf(apiVersion), version: apiVersion.split("/").at(-1), kind };
  const served = valueOf(await (await world.cluster(cluster)).discover(asked), cluster);
  if (served?.namespaced === false) return { manifest, cluster, namespace: undefined, served };
  const namespace = manifest.namespace ?? given ?? "default";
  if (given !== undefined && namespace !== given) {
    throw new HttpError(
      400,
      `${file} puts ${kind}/${name} in namespace ${namespace}, not in ${given}. Give only one of them.`,
    );
  }
  return { manifest, cluster, namespace, served };
}

/** Answers with an outcome where there is nothing to apply. What no engine reads is not even fetched. */
export async function targetOf(world: World, placed: Placed): Promise<Target | Outcome> {
  const { manifest, cluster, namespace, served } = placed;
  if (!served) return unserved(world, placed);
  const address = { cluster, resource: served, namespace, name: manifest.name };
  const watchers = await world.watchersOf(address);
  const running = watchers.filter(({ start }) => !start.obstacle);
  // Other manifests may be in a new namespace.
  if (running.length === 0 && served.kind !== NAMESPACES.kind) {
    const obstacles = served.kind === DEFINITIONS.kind ? [] : watchers.flatMap(({ start }) => start.obstacle ?? []);
    for (const obstacle of obstacles) world.blindSpots.add(obstacle);
    return { outcome: "unread" };
  }

  // A comparison would let a viewer test guesses at its data.
  if (isSecret(served)) {
    const holders = running.map(({ start }) => start.scope.id).join(" and ");
    world.blindSpots.add(
      `${describeObject(served, address)} is kept by ${holders}, which may put it back. A plan compares no Secret.`,
    );
    return { outcome: "unread" };
  }

  const other = running.find(({ watch }) => !watch.metadataOnly && watch.resource.apiVersion !== served.apiVersion);
  if (!other) return { address, convert: (content) => content };
  const { scope } = other.start;
  const { apiVersion } = other.watch.resource;
  const convert = (content: Fields) => controllerOf(scope).preview?.convert?.(content, apiVersion);
  if (!convert(manifest.content)) {
    world.blindSpots.add(inOtherVersion(address, scope, other.watch));
    return { outcome: "unread" };
  }
  return {
    address: { ...address, resource: { ...served, apiVersion } },
    convert: (content) => ({ ...(convert(content) ?? content), apiVersion }),
  };
}

/** A kind of a group that the cluster lacks may come with its CRD. In a group that it has, it is a mistake. */
async function unserved(world: World, { manifest: { apiVersion, kind }, cluster }: Placed): Promise<Outcome> {
  const served = valueOf(await (await world.cluster(cluster)).live.discoverAll(), cluster);
  const message = `cluster ${cluster} does not serve ${kind} in ${apiVersion}`;
  if (!served.some((one) => groupOf(one.apiVersion) === groupOf(apiVersion))) return { outcome: "unread", message };
  const namesake = served.find((one) => one.kind.toLowerCase() === kind.toLowerCase());
  return {
    outcome: "refused",
    message: namesake ? `${message}, but ${namesake.kind} in ${namesake.apiVersion}` : message,
  };
}

export function valueOf<T>(answer: Answer<T>, cluster: string): T {
  if (answer.ok) return answer.value;
  throw new HttpError(502, `A plan has to read cluster ${cluster}, and cannot (${answer.message}). Run: tender check`);
}
