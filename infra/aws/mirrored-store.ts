import pLimit from "p-limit";
import type { Folder, RecordStore } from "#clusters/stored-registry.ts";
import { FORMAT } from "#journal/format.ts";
import { sortable } from "#journal/store.ts";
import { messageOf } from "#util/errors.ts";
import { inTime } from "#runtime/clock.ts";
import type { Ports } from "#runtime/ports.ts";
import { type Listing, readPacked } from "./packed-listing.ts";
import type { ParameterStore } from "./parameter-store.ts";

/** A change is read again until it is this old, since Parameter Store may lag and clocks differ. */
const SETTLE_MS = 2000;
/** For what nobody announced, such as an edit by hand. It is a minute, and longer in a large fleet. */
const reloadAfterMs = ({ size }: ReadonlyMap<string, string>) => Math.max(60_000, size * 600);
/** A webhook must answer even while the table or Parameter Store is away. */
const TABLE_TIMEOUT_MS = 1000;
const STORE_TIMEOUT_MS = 3000;
const READS_AT_ONCE = 5;
const PAGE_SIZE = 10;

type Copy = Listing & { reloadAt: number };
export type Source = Pick<ParameterStore, keyof RecordStore>;
export type Surroundings = Pick<Ports, "table" | "clock" | "log">;

/**
 * Parameter Store allows a whole account 40 reads a second, so each process keeps a copy of what it lists. A writer
 * announces the name that it changed in the table, and the others read that one parameter again. The announcements are
 * only hints: without them, a change is seen at the next reload.
 */
export class MirroredStore implements RecordStore {
  readonly #source: Source;
  readonly #around: Surroundings;
  readonly #copies = new Map<Folder, Copy>();
  readonly #refreshing = new Map<Folder, Promise<Copy>>();

  constructor(source: Source, around: Surroundings) {
    this.#source = source;
    this.#around = around;
  }

  /** Once there is a copy of the clusters, a slow or failing store holds up no event. Old tokens are not kept so. */
  async list(folder: Folder): Promise<ReadonlyMap<string, string>> {
    const copy = this.#copies.get(folder);
    const refreshing =
      this.#refreshing.get(folder) ?? this.#refresh(folder).finally(() => this.#refreshing.delete(folder));
    this.#refreshing.set(folder, refreshing);
    if (!copy || folder !== "clusters") return (await refreshing).texts;
    const fresh = inTime(this.#around.clock, STORE_TIMEOUT_MS, "Parameter Store", () => refreshing);
    return (await fresh.catch((error: unknown) => this.#fallBack(folder, copy, error))).texts;
  }

  get(folder: Folder, name: string): Promise<string | undefined> {
    return this.#source.get(folder, name);
  }

  async put(folder: Folder, name: string, text: string): Promise<void> {
    await this.#source.put(folder, name, text);
    await this.#announce(folder, name);
  }

  async delete(folder: Folder, name: string): Promise<void> {
    await this.#source.delete(folder, name);
    await this.#announce(folder, name);
  }

  async #refresh(folder: Folder): Promise<Copy> {
    const old = this.#copies.get(folder);
    const base = old && old.reloadAt > this.#around.clock.now() ? old : await this.#reloaded(folder);
    // A packed listing can be older than the copy that it replaces.
    const newest = old && old.at > base.at ? old : base;
    const { at, texts } = await this.#caughtUp(folder, base).catch((error: unknown) =>
      this.#fallBack(folder, newest, error),
    );
    const copy = { at, texts, reloadAt: base.reloadAt };
    this.#copies.set(folder, copy);
    return copy;
  }

  #fallBack(folder: Folder, copy: Copy, error: unknown): Copy {
    this.#around.log.warn("The registry's last copy is used, and may lack a change", {
      folder,
      cause: messageOf(error),
    });
    return copy;
  }

  async #reloaded(folder: Folder): Promise<Copy> {
    const loaded = (folder === "clusters" && (await readPacked(this.#source))) || (await this.#listed(folder));
    return { ...loaded, reloadAt: this.#around.clock.now() + reloadAfterMs(loaded.texts) };
  }

  async #listed(folder: Folder): Promise<Listing> {
    return { at: this.#around.clock.now(), texts: await this.#source.list(folder) };
  }

  async #caughtUp(folder: Folder, copy: Listing): Promise<Listing> {
    const at = this.#around.clock.now();
    const names = await this.#changedSince(folder, copy.at - SETTLE_MS);
    if (names.length === 0) return { at, texts: copy.texts };
    if (names.length > 1 + copy.texts.size / PAGE_SIZE) return this.#listed(folder);

    const texts = new Map(copy.texts);
    await pLimit(READS_AT_ONCE).map(names, async (name) => {
      const text = await this.#source.get(folder, name);
      if (text === undefined) texts.delete(name);
      else texts.set(name, text);
    });
    return { at, texts };
  }

  #changedSince(folder: Folder, since: number): Promise<string[]> {
    const { table, clock } = this.#around;
    return inTime(clock, TABLE_TIMEOUT_MS, "the table", async () => {
      const names = new Set<string>();
      for await (const { name } of table.query({ pk: partition(folder), from: sortable(since) }))
        names.add(String(name));
      return [...names];
    });
  }

  async #announce(folder: Folder, name: string): Promise<void> {
    const { table, clock, log } = this.#around;
    const key = { pk: partition(folder), sk: `${sortable(clock.now())}#${name}` };
    await table.put(key, { format: FORMAT, name }).catch((error: unknown) => {
      log.warn("A change is stored, but others will see it late", { folder, name, cause: messageOf(error) });
    });
  }
}

const partition = (folder: Folder) => `registry#${folder}`;
