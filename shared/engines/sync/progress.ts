import * as z from "zod";
import type { Facts } from "#contract/engine.ts";
import { type ObjectName, objectKey, type Resource, tagOf } from "#kube/object.ts";
import { Cache } from "#util/cache.ts";
import { progressReader } from "#toolkit/tasks.ts";
import { ClusterVerdict, Tally } from "./planning/holds.ts";
import { Chore } from "./writing/chores.ts";

/** Which sites a bundle has on the scope's cluster. An empty name stands for the cluster itself. */
const Contents = z.object({
  type: z.literal("contents"),
  caller: z.string(),
  digest: z.string(),
  sites: z.array(z.string()),
});
type Contents = z.infer<typeof Contents>;

export const SyncStanding = z.enum([
  "InSync",
  "Missing",
  "Outdated",
  "Drifted",
  "Leftover",
  "Conflict",
  "Blocked",
  "Held",
  "Failed",
]);
export type SyncStanding = z.infer<typeof SyncStanding>;

const Tracked = z.object({
  name: z.string(),
  standing: SyncStanding,
  holder: z.string().optional(),
  /** Paths, never values: where it differs or, once in sync, what the last apply set. */
  fields: z.array(z.string()).optional(),
  remark: z.string().optional(),
  /** The version that a visit last dealt with. Missing until one has looked while it was followed. */
  version: z.string().optional(),
});
export type Tracked = z.infer<typeof Tracked>;

const Group = z.object({
  integration: z.string(),
  kind: z.string(),
  /** Missing where the kind is not served. */
  resource: z
    .object({ apiVersion: z.string(), kind: z.string(), plural: z.string(), namespaced: z.boolean() })
    .optional(),
  objects: z.array(Tracked),
});
export type Group = z.infer<typeof Group>;

/** What the last visit to a site found. */
const Visited = z.object({
  type: z.literal("visited"),
  caller: z.string(),
  site: z.string(),
  /** Of the bundle that it saw through to the end. */
  digest: z.string().optional(),
  at: z.number(),
  wasObserving: z.boolean(),
  groups: z.array(Group),
  /** How many objects did not fit into `groups`. */
  unlisted: z.int(),
  counts: z.array(z.object({ integration: z.string(), kind: z.string(), current: z.int(), desired: z.int() })),
  errors: z.array(z.string()),
  warnings: z.array(z.string()),
  chores: z.array(Chore),
  /** Each visit counts as a repair: see `markRepair`. */
  pacedUntil: z.number(),
  troubledSince: z.number().optional(),
  /** From the last visit that could read the site, and the digest of its bundle. */
  tally: Tally.extend({ digest: z.string() }).optional(),
  /** What its deletions were judged by. It is due again once the cluster's count says otherwise. */
  clusterVerdict: ClusterVerdict.optional(),
  /** Names the deletions that are held. */
  hold: z.string().optional(),
  /** The digest of a bundle whose `allowDeletions` has been used up here. */
  allowanceSpent: z.string().optional(),
});
export type Visited = z.infer<typeof Visited>;

const readProgress = progressReader(z.discriminatedUnion("type", [Contents, Visited]));

export function contentsKey(caller: string): string {
  return `Bundle/${caller}`;
}

export function siteKey(cluster: string, caller: string, site: string): string {
  return `${site ? `Namespace/${site}` : `Cluster/${cluster}`}${caller && ` for ${caller}`}`;
}

export function contentsOf({ savedProgress }: Facts, caller: string): Contents | undefined {
  const progress = readProgress(savedProgress.get(contentsKey(caller))?.progress);
  return progress?.type === "contents" ? progress : undefined;
}

export function visitedAt({ savedProgress }: Facts, key: string): Visited | undefined {
  const progress = readProgress(savedProgress.get(key)?.progress);
  return progress?.type === "visited" ? progress : undefined;
}

export function allVisited(facts: Facts): Visited[] {
  return [...facts.savedProgress.keys()].flatMap((key) => visitedAt(facts, key) ?? []);
}

export function nameOf(site: string, { resource }: Pick<Group, "resource">, name: string): ObjectName {
  return { namespace: resource?.namespaced === false || !site ? undefined : site, name };
}

interface Followed {
  resource: Resource;
  /** By tag. */
  versions: ReadonlyMap<string, string | undefined>;
}

const followed = new Cache<Followed[]>();

export function followedBy(progress: Visited): Followed[] {
  const tag = (group: Group, { name }: Tracked) => tagOf(objectKey(nameOf(progress.site, group, name)));
  return followed.get(progress, [], () =>
    progress.groups.flatMap((group) => {
      const versions = new Map(group.objects.map((object) => [tag(group, object), object.version]));
      return group.resource ? { resource: group.resource, versions } : [];
    }),
  );
}
