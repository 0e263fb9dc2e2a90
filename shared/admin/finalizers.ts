import pLimit from "p-limit";
import * as z from "zod";
import { type ApiFor, type ClusterApi, isSuccess, MERGE_PATCH, pathOf } from "#clusters/api.ts";
import { refusalOf } from "#clusters/refusal.ts";
import type { Requirements, Kinds } from "#contract/requirements.ts";
import { Metadata, objectKey } from "#kube/object.ts";
import { findLeader } from "./upstream.ts";
import { ClusterClient, RequestError, unlessMissing } from "./cluster-client.ts";
import type { Departure } from "./results.ts";

const CONCURRENCY = 16;
/** Few enough for one request to the API. Whoever asks repeats it while any are left. */
const STRIPPED_AT_ONCE = 1000;

const Group = z.object({ versions: z.array(z.object({ groupVersion: z.string() })) });
const Listed = z.object({ metadata: Metadata });

interface Holder {
  api: ClusterApi;
  resource: { apiVersion: string; plural: string };
  metadata: Metadata;
}

interface Release {
  apiFor: ApiFor;
  cluster: string;
  requirements: Requirements | undefined;
  finalizers: "keep" | "strip";
  dryRun: boolean;
  now: number;
  signal: AbortSignal;
}

/** Counts the objects that hold the engine's finalizer, and strips it if asked. It deletes nothing. */
export async function releaseFinalizers(release: Release): Promise<Departure["finalizers"]> {
  const { apiFor, requirements: { finalizer, upstream } = {}, signal } = release;
  if (!finalizer) return undefined;
  const { name } = finalizer;
  const holders = (await Promise.all(finalizer.on.map((kinds) => holdersOf(release, kinds, name)))).flat();
  const counted = { name, found: holders.length, stripped: 0 };
  if (release.finalizers === "keep" || holders.length === 0) return counted;

  const leader = upstream && (await findLeader(new ClusterClient(apiFor({}), signal), upstream, release.now));
  if (leader) throw new Error(`${leader} The finalizers are its own now, so leave out --finalizers strip.`);
  if (release.dryRun) return counted;
  const done = await pLimit(CONCURRENCY).map(holders.slice(0, STRIPPED_AT_ONCE), (one) => strip(one, name, signal));
  return { ...counted, stripped: done.filter(Boolean).length };
}

async function holdersOf({ apiFor, cluster, requirements, signal }: Release, kinds: Kinds, finalizer: string) {
  const api = apiFor(kinds);
  const client = new ClusterClient(api, signal);
  const namespace = kinds.on === "hub" ? requirements?.hubNamespace?.(cluster) : undefined;
  const request = { method: "GET", path: `/apis/${kinds.group}` } as const;
  const group = await client.send(Group, `discover ${kinds.group}`, request).catch(unlessMissing);

  /** Where a conversion webhook is dead, only the stored version can be listed. */
  const list = async (plural: string): Promise<Holder[]> => {
    let failure: unknown;
    for (const { groupVersion: apiVersion } of group?.versions ?? []) {
      const resource = { apiVersion, plural };
      try {
        const listed = await client.list(Listed, { ...resource, namespace, metadataOnly: true }).catch(unlessMissing);
        if (listed) return listed.map(({ metadata }) => ({ api, resource, metadata }));
      } catch (error) {
        failure ??= error;
      }
    }
    if (failure) throw failure;
    return [];
  };
  const objects = (await Promise.all(kinds.resources.map(list))).flat();
  return objects.filter(({ metadata }) => metadata.finalizers?.includes(finalizer));
}

/** False where the object has changed since it was listed. */
async function strip({ api, resource, metadata }: Holder, finalizer: string, signal: AbortSignal): Promise<boolean> {
  const { uid, resourceVersion, finalizers = [] } = metadata;
  const body = { metadata: { uid, resourceVersion, finalizers: finalizers.filter((other) => other !== finalizer) } };
  const path = pathOf(resource, metadata);
  const reply = await api.send({ method: "PATCH", path, body, contentType: MERGE_PATCH, signal });
  if (isSuccess(reply) || reply.status === 404) return true;
  if (reply.status === 409) return false;
  throw new RequestError(`strip ${finalizer} from ${resource.plural} ${objectKey(metadata)}`, refusalOf(reply, {}));
}
