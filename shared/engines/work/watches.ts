import type { Facts, Watch } from "#engine";
import { BY_IDENTITY, follow, Identity } from "#toolkit/following.ts";
import { readMemo } from "./memo.ts";
import { APPLIED_WORKS, namespaceOf, WORKS } from "./names.ts";

export const schemas = [Identity];

export function watches(facts: Facts): Watch[] {
  const { works, appliedWorks, followed } = readWatches(facts);
  return [works, appliedWorks, ...followed];
}

export interface Watches {
  works: Watch;
  appliedWorks: Watch;
  /** Of the objects that Works name. */
  followed: Watch[];
}

export function readWatches({ cluster, memos }: Facts): Watches {
  const kinds = [...memos.values()].flatMap(({ memo }) => Object.values(readMemo(memo)?.kinds ?? {}));
  return {
    works: { ...BY_IDENTITY, resource: WORKS, namespace: namespaceOf(cluster) },
    appliedWorks: { ...BY_IDENTITY, resource: APPLIED_WORKS },
    followed: follow(kinds.map(({ resource, objects }) => ({ resource, tags: Object.keys(objects) }))),
  };
}
