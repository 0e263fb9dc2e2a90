import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { readPointer, writeCheckpoint } from "#journal/checkpoints.ts";
import { appendAtEnd, entryKey, MAX_ENTRY_BYTES } from "#journal/entries.ts";
import { Journal } from "#journal/journal.ts";
import { claim, closed, gap, opened, seen, unreadable, versions, WATCH, watches } from "#test/support/records.ts";
import { testStore } from "#test/support/table.ts";

const SCOPE = "test/hub";
const DAY = 24 * 60 * 60_000;

async function open(store) {
  const journal = new Journal(store, SCOPE);
  await journal.catchUp();
  return journal;
}

async function started() {
  const store = await testStore();
  const journal = await open(store);
  await journal.append([watches()]);
  return { store, journal };
}

const itemsOf = async (store, partition) => (await store.items()).filter(({ pk }) => pk.S === `${partition}#${SCOPE}`);
const seqs = async (store, partition = "journal") => (await itemsOf(store, partition)).map(({ seq }) => Number(seq.N));
const withPut = (store, put) => ({ clock: store.clock, table: { ...store.table, put } });

/** Incompressible facts: 16 of them pass the megabyte that makes a checkpoint due. */
const bulky = (prefix, count = 16) =>
  Array.from({ length: count }, (_, index) => {
    const record = seen(`${prefix}${index}`, 100 + index);
    return { ...record, fact: { ...record.fact, filler: randomBytes(70_000).toString("base64") } };
  });
const unpaced = (store) => ({ ...store, clock: { ...store.clock, sleep: async () => {} } });

describe("appending", () => {
  test("racing writers leave every record once, with no gap in the numbers", async () => {
    const { store, journal } = await started();
    const keys = Array.from({ length: 12 }, (_, index) => `k${index}`);
    await Promise.all(
      keys.map(async (key, index) =>
        index % 2 ? appendAtEnd(store, SCOPE, [seen(key, 1)]) : (await open(store)).append([seen(key, 1)]),
      ),
    );
    await journal.catchUp();
    expect(Object.keys(versions(journal.snapshot)).sort()).toEqual(keys.toSorted());
    expect(await seqs(store)).toEqual(Array.from({ length: 13 }, (_, index) => index + 1));
  });

  test.each([
    ["the SDK's retry fails against it", async () => false],
    ["the connection breaks", () => Promise.reject(new Error("socket hang up"))],
  ])("a put that landed is not repeated when %s", async (_name, reply) => {
    const { store } = await started();
    const lossy = withPut(store, (...request) => store.table.put(...request).then(reply));
    await appendAtEnd(lossy, SCOPE, [seen("a", 1)]);
    expect(await seqs(store)).toEqual([1, 2]);
  });

  test("a put that did not land is an error", async () => {
    const { store } = await started();
    const broken = withPut(store, () => Promise.reject(new Error("throttled")));
    await expect(appendAtEnd(broken, SCOPE, [seen("a", 1)])).rejects.toThrow("throttled");
  });

  test("a large append is split into entries within the limit, with pauses between them", async () => {
    const { store } = await started();
    const pauses = [];
    const clock = { ...store.clock, sleep: async (milliseconds) => pauses.push(milliseconds) };
    await appendAtEnd({ ...store, clock }, SCOPE, bulky("k", 3));
    const sizes = (await itemsOf(store, "journal")).map(({ body }) => body.B.length);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(MAX_ENTRY_BYTES);
    expect(pauses).toHaveLength(2);
    expect(Object.keys(versions((await open(store)).snapshot))).toHaveLength(3);
  });

  test.each([
    ["another claim", claim("b", 1), false],
    ["a change of mode", { type: "mode", mode: "paused", since: 1 }, false],
    ["an event", seen("c", 2), true],
  ])("whether a claim decided before %s is appended", async (_name, record, isAppended) => {
    const { store, journal } = await started();
    await journal.append([seen("a", 1), seen("b", 1)]);
    const { claimEpoch } = journal.snapshot;
    await appendAtEnd(store, SCOPE, [record]);
    await journal.appendClaims([claim("a", 1)], claimEpoch);
    const claimed = [...(await open(store)).snapshot.claims.values()].map(({ id }) => id);
    expect(claimed.includes("a")).toBe(isAppended);
  });
});

describe("a warm reader", () => {
  test("drops its cache when the table has been emptied and has grown again", async () => {
    const { store, journal } = await started();
    await journal.append([seen("old", 1)]);
    await store.empty();
    for (const record of [watches(), seen("a", 1), seen("b", 1)]) await appendAtEnd(store, SCOPE, [record]);
    await journal.catchUp();
    expect(versions(journal.snapshot)).toEqual({ a: 1, b: 1 });
  });

  test.each([
    ["stays empty", []],
    ["has grown to just before its append", [watches(), watches()]],
  ])(
    "that appends to an emptied table, which %s, comes to see what others see, and lists again",
    async (_name, regrown) => {
      const { store, journal } = await started();
      await journal.append([seen("old", 1)]);
      await store.empty();
      for (const record of regrown) await appendAtEnd(store, SCOPE, [record]);
      await journal.append([watches(), opened("L", 9, 2), closed("L")]);
      await journal.catchUp();
      expect(versions(journal.snapshot)).toEqual({});
      expect(journal.snapshot.watches.get(WATCH).gap).toBeDefined();
    },
  );

  test("does not append into a range that has been truncated", async () => {
    const { store, journal: sleeper } = await started();
    const busy = await open(unpaced(store));
    for (const prefix of ["k", "later"]) {
      await busy.append(bulky(prefix, prefix === "k" ? 16 : 32));
      await busy.compactIfDue(() => true);
      store.clock.skip(DAY);
    }

    await sleeper.catchUp();
    await sleeper.append([seen("late", 1)]);
    expect(versions((await open(store)).snapshot)).toMatchObject({ late: 1, k0: 100 });
    expect(await seqs(store)).toEqual(Array.from({ length: 34 }, (_, index) => index + 17));
  });
});

describe("checkpoints", () => {
  async function compacted() {
    const { store } = await started();
    const journal = await open(unpaced(store));
    await journal.append([
      opened("L", 50, 1),
      closed("L"),
      gap(60),
      seen("a", 70),
      claim("a", 70),
      unreadable("u", 71),
    ]);
    await journal.append([
      { type: "mode", mode: "active", since: 1 },
      { type: "note", subject: "Thing/a", reason: "Waiting", message: "for room" },
      { type: "task", key: "t", memo: { step: 2 }, wakeAt: 5 },
      { type: "outcome", subject: "Thing/a", hash: "h", reason: "Test", failure: "500" },
      ...bulky("k"),
    ]);
    await journal.compactIfDue(() => true);
    return { store, journal };
  }

  test("give a cold reader the same snapshot as the entries did", async () => {
    const { store, journal } = await compacted();
    await journal.append([seen("tail", 200)]);
    await store.table.delete(entryKey(SCOPE, 2));
    expect((await readPointer(store.table, SCOPE)).pages).toBeGreaterThan(1);
    expect((await open(store)).snapshot).toEqual(journal.snapshot);
  });

  test("leave a day of entries", async () => {
    const { store, journal } = await compacted();
    await journal.append(bulky("more", 32));
    store.clock.skip(DAY - 10 * 60_000);
    await journal.compactIfDue(() => true);
    expect((await seqs(store))[0]).toBe(1);
  });

  test("are truncated behind from the oldest entry on", async () => {
    const { store, journal } = await compacted();
    await journal.append(bulky("more", 32));
    store.clock.skip(DAY);
    let allowed = 3;
    await journal.compactIfDue(() => allowed-- > 0);
    const left = await seqs(store);
    expect(left).toEqual(Array.from({ length: journal.snapshot.seq - 3 }, (_, index) => index + 4));
    expect(new Set(await seqs(store, "checkpoint"))).toEqual(new Set([journal.snapshot.seq]));
  });

  test("never move backwards", async () => {
    const { store, journal } = await started();
    const earlier = (await open(store)).snapshot;
    await journal.append([seen("a", 1)]);
    await writeCheckpoint(store, SCOPE, journal.snapshot);
    await writeCheckpoint(store, SCOPE, earlier);
    expect(await readPointer(store.table, SCOPE)).toMatchObject({ seq: 2 });
  });

  test("of two writers at one entry keep their pages apart", async () => {
    const { store, journal } = await started();
    await Promise.all([1, 2].map(() => writeCheckpoint(store, SCOPE, journal.snapshot)));
    expect(await seqs(store, "checkpoint")).toEqual([1, 1]);
  });

  test("are not pointed to until all their pages are there", async () => {
    const { store, journal } = await started();
    const crashing = withPut(store, (key, ...rest) =>
      key.pk.startsWith("checkpoint") ? Promise.reject(new Error("crash")) : store.table.put(key, ...rest),
    );
    await expect(writeCheckpoint(crashing, SCOPE, journal.snapshot)).rejects.toThrow("crash");
    expect(await readPointer(store.table, SCOPE)).toBeUndefined();
  });

  test("are read again when one is replaced under the reader", async () => {
    const { store, journal } = await compacted();
    let isReplaced = false;
    async function get(key) {
      const item = await store.table.get(key);
      if (isReplaced) return item;
      isReplaced = true;
      await journal.append(bulky("more", 32));
      store.clock.skip(DAY);
      await journal.compactIfDue(() => true);
      return item;
    }
    const reader = await open({ ...store, table: { ...store.table, get } });
    expect(reader.snapshot).toEqual(journal.snapshot);
  });

  test("that outlived their journal give way to a new one", async () => {
    const { store } = await compacted();
    for (const seq of await seqs(store)) await store.table.delete(entryKey(SCOPE, seq));
    await (await open(store)).append([watches(), seen("new", 1)]);
    expect(versions((await open(store)).snapshot)).toEqual({ new: 1 });
    expect(await readPointer(store.table, SCOPE)).toBeUndefined();
  });
});

test("after a lasting hole, nothing from before it counts as listed", async () => {
  const { store, journal } = await started();
  for (const record of [opened("L", 9, 1), closed("L"), seen("a", 10), seen("b", 11)]) await journal.append([record]);
  await store.table.delete(entryKey(SCOPE, 4));
  expect((await open(store)).snapshot).toMatchObject({ seq: 5, watches: new Map() });
});

test("a list that follows a lasting hole is not relied on", async () => {
  const { store, journal } = await started();
  await store.empty();
  await journal.append([watches(), opened("L", 9, 1), closed("L")]);
  expect((await open(store)).snapshot.watches.get(WATCH).gap).toBeDefined();
});
