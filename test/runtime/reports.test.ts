import { expect, test } from "vitest";
import { testRig } from "#test/support/rig.ts";
import { CONFIG_MAPS, configMapServer, seats } from "#test/support/seats.ts";

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** The seats engine, seating a few at a time. It also keeps a count of the seated on every board in the lobby. */
async function hallWith({ guests, atOnce, boards }) {
  const engine = seats("hall", Infinity);
  const lobby = { ...engine.guests, namespace: "lobby" };
  function decide(view) {
    const plan = engine.decide(view);
    const seated = view.all(engine.guests).filter(({ data }) => data?.seat).length;
    const report = { verb: "merge", resource: CONFIG_MAPS, body: { data: { filler: String(seated) } }, mayLag: true };
    const reports = view.all(lobby).map(({ metadata }) => ({ ...report, target: metadata, reason: "Count" }));
    return { ...plan, writes: [...plan.writes.slice(0, atOnce), ...reports] };
  }
  const api = configMapServer([...numbered("hall/guest", guests), ...numbered("lobby/board", boards)]);
  const rig = await testRig({ ...engine, watches: () => [engine.guests, lobby], decide }, { api });
  const reports = () => api.writes.filter(({ path }) => path.includes("/board"));
  return { ...rig, reports, counts: () => reports().map(({ body }) => body.data.filler) };
}

test("a report is not repeated while claims are under way, and is right as soon as they end", async () => {
  const hall = await hallWith({ guests: 8, atOnce: 2, boards: 1 });
  await hall.wake();
  expect(hall.counts()).toEqual(["0", "8"]);
});

test("in a rush a few reports go with each pass, each object in its turn, and a timer brings the rest", async () => {
  const hall = await hallWith({ guests: 40, atOnce: 20, boards: 30 });
  const now = hall.clock.now();
  const clock = { ...hall.clock, now: () => now };
  const wake = hall.instance({ clock });
  await wake();
  expect(hall.counts().slice(0, 7)).toEqual(["0", "0", "0", "20", "20", "20", "40"]);
  expect(new Set(hall.reports().map(({ path }) => path)).size).toBe(hall.reports().length);
  expect(hall.wakes).toMatchObject([{ delay: 1 }]);

  clock.now = () => now + 1000;
  await wake();
  expect(hall.counts().filter((count) => count === "40")).toHaveLength(30);
});
