import * as z from "zod";
import type { Facts, Watch } from "#engine";
import { compareText } from "#kube/json.ts";
import { Metadata } from "#kube/object.ts";
import { readMemo } from "./memo.ts";
import { APPLIED_WORKS, namespaceOf, WORKS } from "./names.ts";

/** The engine's only fact. It says when to look, and a task then reads the object itself. */
export const MetadataOnly = z.object({
  metadata: Metadata.pick({ name: true, namespace: true, uid: true, resourceVersion: true }),
});

const BY_METADATA = { schema: MetadataOnly, metadataOnly: true };

export const schemas = [MetadataOnly];

export function watches(facts: Facts): Watch[] {
  const { works, appliedWorks, followed } = readWatches(facts);
  return [works, appliedWorks, ...followed.values()];
}

export interface Watches {
  works: Watch;
  appliedWorks: Watch;
  /** By `kindId`: one for each kind that a Work names, following just the objects that are named. */
  followed: Map<string, Watch>;
}

export function readWatches({ cluster, memos }: Facts): Watches {
  const followed = new Map<string, Watch & { follows: Set<string> }>();
  for (const { memo } of memos.values()) {
    for (const [id, { resource, objects }] of Object.entries(readMemo(memo)?.kinds ?? {})) {
      const watch = followed.get(id) ?? { ...BY_METADATA, resource, follows: new Set<string>() };
      for (const tag of Object.keys(objects)) watch.follows.add(tag);
      followed.set(id, watch);
    }
  }
  return {
    works: { ...BY_METADATA, resource: WORKS, namespace: namespaceOf(cluster) },
    appliedWorks: { ...BY_METADATA, resource: APPLIED_WORKS },
    followed: new Map([...followed].sort(([a], [b]) => compareText(a, b))),
  };
}
