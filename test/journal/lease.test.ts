import { expect, test } from "vitest";
import { acquireLease, ensureTimer } from "#journal/lease.ts";
import { testStore } from "#test/support/table.ts";

const SCOPE = "test/hub";

test("one of many contenders gets the lease, and the next gets it after a release", async () => {
  const store = await testStore();
  const results = await Promise.all(Array.from({ length: 8 }, () => acquireLease(store, SCOPE)));
  const holders = results.filter((result) => "release" in result);
  expect(holders).toHaveLength(1);
  await holders[0].release();
  expect(await acquireLease(store, SCOPE)).toHaveProperty("release");
});

test("a lease lasts while it is kept, and a holder that lost it cannot end its successor's", async () => {
  const store = await testStore();
  const first = await acquireLease(store, SCOPE);
  store.clock.skip(4000);
  expect(await first.keep()).toBe(true);
  store.clock.skip(4000);
  expect(await acquireLease(store, SCOPE)).toHaveProperty("heldUntil");

  store.clock.skip(4000);
  expect(await acquireLease(store, SCOPE)).toHaveProperty("release");
  expect(await first.keep()).toBe(false);
  await first.release();
  expect(await acquireLease(store, SCOPE)).toHaveProperty("heldUntil");
});

/** Each step asks for a wake at some second, after moving the clock or doing something else. */
test.each([
  ["one timer serves the same and later requests", [{ at: 60 }, { at: 60 }, { at: 90 }], [60]],
  ["an earlier request gets its own", [{ at: 60 }, { at: 30 }], [60, 30]],
  ["another follows once the pending one has passed", [{ at: 60 }, { now: 61, at: 90 }], [60, 29]],
  ["or has fired by a clock that is ahead of ours", [{ at: 60 }, { now: 59, fired: 60, at: 90 }], [60, 31]],
  [
    "or is in the queue of a host that may be dead",
    [
      { at: 60, queue: "a" },
      { at: 60, queue: "b" },
      { at: 60, queue: "b" },
    ],
    [60, 60],
  ],
  ["a distant request waits in steps of 900 seconds", [{ at: 5000 }, { now: 10, at: 5000 }], [900]],
])("%s", async (_name, steps, expected) => {
  const { table } = await testStore();
  const delays = [];
  for (const { now = 0, at, fired, queue } of steps) {
    const timer = { at: at * 1000, queue, fired: fired && fired * 1000, send: async (delay) => delays.push(delay) };
    await ensureTimer({ table, clock: { now: () => now * 1000 } }, SCOPE, timer);
  }
  expect(delays).toEqual(expected);
});

test("a contender whose reply was lost finds that it has the lease", async () => {
  const { table, clock } = await testStore();
  const update = (...write) => table.update(...write).then(() => table.update(...write));
  expect(await acquireLease({ table: { ...table, update }, clock }, SCOPE)).toHaveProperty("release");
});

test.each([
  [500, "heldUntil"],
  [3_600_000, "release"],
])("a lease from a clock that is %i ms fast leaves the next contender with %s", async (ahead, outcome) => {
  const { table } = await testStore();
  await acquireLease({ table, clock: { now: () => 1000 + ahead } }, SCOPE);
  expect(await acquireLease({ table, clock: { now: () => 1000 } }, SCOPE)).toHaveProperty(outcome);
});
