import { createHash } from "node:crypto";
import * as z from "zod";
import type { Bundle } from "#contract/engine.ts";
import type { Json } from "#util/json.ts";
import { paced, splitIntoPages } from "./entries.ts";
import { Bytes, compress, decompress, FORMAT, parseStored, requireFormat } from "./format.ts";
import { type Store, sortable, type Table } from "./store.ts";

const Page = z.object({ sk: z.string(), pages: z.number(), body: Bytes });
const Latest = z.object({
  digest: z.string().optional(),
  previous: z.string().optional(),
  since: z.number().optional(),
});

const partition = (digest: string) => `bundle#${digest}`;

/** Stores the content in immutable pages, and returns the digest that names them. */
export async function writeBundle({ table, clock }: Store, content: Json): Promise<string> {
  const whole = compress(content);
  const digest = createHash("sha256").update(whole).digest("hex");
  const pages = splitIntoPages(whole);
  await paced(clock, pages, async (body, page) => {
    const key = { pk: partition(digest), sk: sortable(page) };
    const item = { format: FORMAT, pages: pages.length, body };
    while (!(await table.put(key, item, { pk: undefined }))) {
      const stored = await table.get(key);
      if (stored) return requireFormat(stored);
    }
  });
  return digest;
}

const latestKey = (engine: string, name: string) => ({ pk: `bundles#${engine}`, sk: `name#${name}` });

/**
 * The time of a new push or withdrawal. It is later than the last even if that came from a fast clock, or scopes would
 * ignore it. A push asks first, so that another format refuses it before it has any effect.
 */
export async function beginPush({ table, clock }: Store, engine: string, name: string): Promise<number> {
  const since = Math.max(clock.now(), ((await readLatest(table, engine, name)).since ?? 0) + 1);
  await table.update(latestKey(engine, name), { format: FORMAT, since });
  return since;
}

/** The last two digests of a name. */
async function readLatest(table: Table, engine: string, name: string): Promise<z.infer<typeof Latest>> {
  const item = await table.get(latestKey(engine, name));
  return item ? parseStored(Latest, item) : {};
}

/** Records what a name now stands for, and deletes its last bundle but one: a task may still be reading the last. */
export async function retireBundles(table: Table, engine: string, name: string, digest: string | undefined) {
  const key = latestKey(engine, name);
  const old = await readLatest(table, engine, name);
  if (old.digest === digest) return;
  const next = {
    format: FORMAT,
    ...(digest && { digest }),
    ...(old.digest && { previous: old.digest }),
    since: old.since ?? 0,
  };
  if (!(await table.put(key, next, { digest: old.digest })) || !old.previous || old.previous === digest) return;
  for await (const page of table.query({ pk: partition(old.previous) })) {
    await table.delete({ pk: partition(old.previous), sk: parseStored(Page, page).sk });
  }
}

/** Keeps the latest bundle of each name, so that a scope's many tasks share one read and one copy. */
export class BundleReader {
  readonly #table: Table;
  readonly #kept = new Map<string, { digest: string; bundle: Promise<Bundle> }>();

  constructor(table: Table) {
    this.#table = table;
  }

  read(name: string, digest: string): Promise<Bundle> {
    const kept = this.#kept.get(name);
    if (kept?.digest === digest) return kept.bundle;
    const bundle = this.#load(digest);
    this.#kept.set(name, { digest, bundle });
    bundle.catch(() => this.#kept.delete(name));
    return bundle;
  }

  async #load(digest: string): Promise<Bundle> {
    const pages: z.infer<typeof Page>[] = [];
    for await (const item of this.#table.query({ pk: partition(digest) })) pages.push(parseStored(Page, item));
    if (pages.length !== pages[0]?.pages) throw new Error(`The table lacks pages of bundle ${digest}. Push it again.`);
    return { digest, content: decompress(Buffer.concat(pages.map(({ body }) => body))) };
  }
}
