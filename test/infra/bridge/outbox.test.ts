import { expect, test } from "vitest";
import { MAX_BATCH_BYTES } from "#clusters/bridge-protocol.ts";
import { Outbox } from "#infra/bridge/outbox.ts";

const event = (watch, size = 0) => ({
  watch,
  type: "ADDED",
  object: { metadata: { name: "a" }, filler: "x".repeat(size) },
});
const take = (outbox) => JSON.parse(outbox.take([]).body);

test("what overflows the buffer becomes a gap for each watch that lost events", () => {
  const outbox = new Outbox(1000);
  for (const added of [event("a"), event("b", 2000), event("c")]) outbox.addEvent(added);
  expect(take(outbox)).toMatchObject({ events: [{ watch: "c" }], gaps: [{ watch: "a" }, { watch: "b" }] });
  expect(outbox.isEmpty).toBe(true);
});

test("an object too large for any batch becomes a gap, and holds up no other", () => {
  const outbox = new Outbox();
  for (const added of [event("a", MAX_BATCH_BYTES), event("b")]) outbox.addEvent(added);
  expect(take(outbox)).toMatchObject({ events: [{ watch: "b" }], gaps: [{ watch: "a" }] });
});

test("a backlog goes out in batches within the limit, with each gap in its place among the events", () => {
  const outbox = new Outbox();
  for (const size of [400_000, 3_000_000, 3_000_000]) outbox.addEvent(event("a", size));
  outbox.addGap({ watch: "a", from: "7" });
  outbox.addEvent(event("a"));
  const batches = [take(outbox), take(outbox)];
  expect(batches.map(({ events, gaps }) => [events.length, gaps.length])).toEqual([
    [2, 0],
    [1, 1],
  ]);
  expect(JSON.stringify(batches[0]).length).toBeLessThan(MAX_BATCH_BYTES);
});

test("one namespace's backlog keeps no other out of the next batch, and no gap overtakes it", () => {
  const outbox = new Outbox();
  for (let count = 0; count < 6; count++) outbox.addEvent(event("a", 300_000));
  outbox.addGap({ watch: "a" });
  outbox.addEvent({ ...event("a"), object: { metadata: { namespace: "calm", name: "b" } } });
  const { events, gaps } = take(outbox);
  expect([events.map(({ object }) => object.metadata.name).sort(), gaps]).toEqual([["a", "a", "b"], []]);
});
