import * as z from "zod";
import type { Answer, ClusterIo, Served } from "#contract/engine.ts";
import { groupOf, type ObjectName, objectKey, type Resource } from "#kube/object.ts";
import { matchesQuery } from "#kube/selectors.ts";
import { collectionOf, DEFINITIONS } from "./address.ts";
import type { LiveCluster, Whole } from "./live-cluster.ts";

const Definition = z.object({
  spec: z.object({
    group: z.string(),
    scope: z.string(),
    names: z.object({ kind: z.string(), plural: z.string() }),
    versions: z.array(z.object({ name: z.string() })),
  }),
});

/** One cluster as one run has left it: what the run changed, over what is really there. */
export class Overlay {
  readonly live: LiveCluster;
  /** By collection and object key. Undefined stands for an object that was deleted. */
  readonly #changed = new Map<string, Map<string, Whole | undefined>>();

  constructor(live: LiveCluster) {
    this.live = live;
  }

  hasChanged(resource: Resource, name: ObjectName): boolean {
    return this.#changesTo(resource).has(objectKey(name));
  }

  put(resource: Resource, name: ObjectName, object: Whole | undefined): void {
    this.#changesTo(resource).set(objectKey(name), object);
  }

  async find(resource: Resource, name: ObjectName): Promise<Answer<Whole | undefined>> {
    if (!this.hasChanged(resource, name)) return this.live.find(resource, name);
    return { ok: true, value: this.#changesTo(resource).get(objectKey(name)) };
  }

  readonly list: ClusterIo["list"] = async (resource, where = {}) => {
    const listed = await this.live.list(resource, where);
    if (!listed.ok && listed.status !== 404) return listed;
    const objects = new Map(listed.ok ? listed.value : []);
    for (const [key, object] of this.#changesTo(resource)) {
      const { namespace, labels } = object?.metadata ?? {};
      const isListed = (where.namespace ?? namespace) === namespace && matchesQuery(where.selector, labels);
      if (object && isListed) objects.set(key, object);
      else objects.delete(key);
    }
    return { ok: true, value: [...objects.values()] };
  };

  readonly discover: ClusterIo["discover"] = async (asked) => {
    const defined = this.#definedKinds().find(
      ({ apiVersion, kind }) =>
        kind === asked.kind &&
        (asked.version ? apiVersion === `${asked.group}/${asked.version}` : groupOf(apiVersion) === asked.group),
    );
    return defined ? { ok: true, value: defined } : this.live.discover(asked);
  };

  #definedKinds(): Served[] {
    return [...this.#changesTo(DEFINITIONS).values()].flatMap((object) => {
      const { spec } = Definition.safeParse(object).data ?? {};
      const namespaced = spec?.scope === "Namespaced";
      return (
        spec?.versions.map(({ name }) => ({ ...spec.names, apiVersion: `${spec.group}/${name}`, namespaced })) ?? []
      );
    });
  }

  #changesTo(resource: Resource): Map<string, Whole | undefined> {
    const changes = this.#changed.get(collectionOf(resource)) ?? new Map<string, Whole | undefined>();
    this.#changed.set(collectionOf(resource), changes);
    return changes;
  }
}
