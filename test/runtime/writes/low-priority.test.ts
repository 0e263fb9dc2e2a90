import { expect, test } from "vitest";
import { intercept, testRig } from "#test/support/rig.ts";
import { CONFIG_MAPS, configMapServer, seats } from "#test/support/seats.ts";

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** The seats engine, seating a few at a time. It also keeps a count of the seated on every board in the lobby. */
async function hallWith({ guests, atOnce, boards, handle }) {
  const engine = seats("hall", Infinity);
  const lobby = { ...engine.guests, namespace: "lobby" };
  function decide(view) {
    const decision = engine.decide(view);
    const seated = view.all(engine.guests).filter(({ data }) => data?.seat).length;
    const count = {
      verb: "merge",
      resource: CONFIG_MAPS,
      body: { data: { filler: String(seated) } },
      isLowPriority: true,
    };
    const lowPriority = view.all(lobby).map(({ metadata }) => ({ ...count, target: metadata, reason: "Count" }));
    return { ...decision, writes: [...decision.writes.slice(0, atOnce), ...lowPriority] };
  }
  const server = configMapServer([...numbered("hall/guest", guests), ...numbered("lobby/board", boards)]);
  const api = intercept(server, handle);
  const rig = await testRig({ ...engine, watches: () => [engine.guests, lobby], decide }, { api });
  const lowPriority = () => api.writes.filter(({ path }) => path.includes("/board"));
  return { ...rig, server, lowPriority, counts: () => lowPriority().map(({ body }) => body.data.filler) };
}

test("a low-priority write is not repeated while claims are under way, and is right as soon as they end", async () => {
  const hall = await hallWith({ guests: 8, atOnce: 2, boards: 1 });
  await hall.wake();
  expect(hall.counts()).toEqual(["0", "8"]);
});

test("in a burst of claims a few low-priority writes go with each pass, each object in its turn, and a timer brings the rest", async () => {
  const hall = await hallWith({ guests: 40, atOnce: 20, boards: 30 });
  const now = hall.clock.now();
  const clock = { ...hall.clock, now: () => now };
  const wake = hall.instance({ clock });
  await wake();
  expect(hall.counts().slice(0, 7)).toEqual(["0", "0", "0", "20", "20", "20", "40"]);
  expect(new Set(hall.lowPriority().map(({ path }) => path)).size).toBe(hall.lowPriority().length);
  expect(hall.wakes).toMatchObject([{ delay: 1 }]);

  clock.now = () => now + 1000;
  await wake();
  expect(hall.counts().filter((count) => count === "40")).toHaveLength(30);
});

test("a low-priority write that keeps failing keeps its note while it is held back", async () => {
  const handle = ({ path }, send) => (path.includes("/board") ? { status: 500, body: {} } : send());
  const hall = await hallWith({ guests: 0, atOnce: 20, boards: 1, handle });
  await hall.wake();
  expect(await hall.notes()).toMatchObject([{ reason: "Failing" }]);

  for (const key of numbered("hall/guest", 20)) hall.server.create(key);
  await hall.converge();
  expect(await hall.notes()).toMatchObject([{ reason: "Failing" }]);
});
