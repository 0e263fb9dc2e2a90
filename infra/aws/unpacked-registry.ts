import type { ClusterRecord, Registry } from "#clusters/registry.ts";
import { StoredRegistry } from "#clusters/stored-registry.ts";
import { MirroredStore, type Source, type MirrorPorts } from "./mirrored-store.ts";

/**
 * The registry as `reconcile` reads it: each cluster from its own parameter, which only `api` can write. The packed copy
 * is written by `resync`, so it must not decide a mode, a setting or a hub.
 */
export class UnpackedRegistry implements Registry {
  readonly #source: Source;
  readonly #ports: MirrorPorts;
  readonly #mirrors = new Map<string | undefined, Registry>();

  constructor(source: Source, ports: MirrorPorts) {
    this.#source = source;
    this.#ports = ports;
  }

  async clusters(only?: string): Promise<readonly ClusterRecord[]> {
    const mirror =
      this.#mirrors.get(only) ??
      new StoredRegistry(new MirroredStore(narrowed(this.#source, only), this.#ports), this.#ports);
    const records = await mirror.clusters();
    // A wake can name any cluster, so only those that exist are kept.
    if (records.length > 0) this.#mirrors.set(only, mirror);
    else this.#mirrors.delete(only);
    return records;
  }
}

/** The parameters without the packed copy, and without any record but the named one. */
function narrowed(source: Source, only: string | undefined): Source {
  return {
    get: async (place, name) => (place !== "packed" && (only ?? name) === name ? source.get(place, name) : undefined),
    async list(folder) {
      if (only === undefined) return source.list(folder);
      const text = await source.get(folder, only);
      return new Map(text === undefined ? [] : [[only, text]]);
    },
    put: (...write) => source.put(...write),
    delete: (...write) => source.delete(...write),
  };
}
