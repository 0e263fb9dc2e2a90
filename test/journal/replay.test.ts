import { expect, test } from "vitest";
import { truncate, writeCheckpoint } from "#journal/checkpoints.ts";
import { Journal } from "#journal/journal.ts";
import { keepForReplay, snapshotAt } from "#journal/replay.ts";
import { seen, versions, watches } from "#test/support/records.ts";
import { testStore } from "#test/support/table.ts";

const SCOPE = "test/hub";
const HOUR = 60 * 60_000;

test("any moment of the last day can be replayed after truncation, and an older one is refused", async () => {
  const store = await testStore();
  const journal = new Journal(store, SCOPE);
  await journal.append([watches()]);
  const moments = [];
  for (let version = 1; version <= 12; version++) {
    store.clock.skip(HOUR);
    await journal.append([seen("a", version)]);
    moments[version] = store.clock.now();
    store.clock.skip(3 * HOUR);
    if (version % 2 === 0) continue;
    const base = await keepForReplay(store, SCOPE, await writeCheckpoint(store, SCOPE, journal.snapshot));
    if (base) await truncate(store.table, SCOPE, base, () => true);
  }

  for (let version = 6; version <= 12; version++) {
    expect(versions((await snapshotAt(store, SCOPE, moments[version])).snapshot)).toEqual({ a: version });
  }
  const { earliest } = await snapshotAt(store, SCOPE, moments[2]);
  expect(earliest).toBeGreaterThan(moments[5]);
  expect(versions((await snapshotAt(store, SCOPE, earliest)).snapshot)).toEqual({ a: 5 });
  expect((await store.items()).filter(({ pk }) => pk.S === `checkpoint#${SCOPE}#past`)).toHaveLength(4);
});
