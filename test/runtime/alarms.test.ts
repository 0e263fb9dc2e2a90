import { expect, test } from "vitest";
import { testRig } from "#test/support/rig.ts";
import { seats } from "#test/support/seats.ts";

const MINUTE = 60_000;

async function metered(engine) {
  const rig = await testRig(engine, { api: {} });
  const metrics = [];
  rig.ports.meter = (name, count) => metrics.push([name, count]);
  return { ...rig, metrics };
}

test("a scope that is never idle stops waking itself, and does so again once it has been idle", async () => {
  let isRestless = true;
  let timeLeft;
  const decide = ({ now }) => {
    if (isRestless) timeLeft = 10_000;
    return { writes: [], tasks: [], notes: [], wakeAt: isRestless ? now : undefined };
  };
  const rig = await metered({ ...seats("ns"), watches: () => [], decide });
  const wake = rig.instance();
  async function wakesSentAfter(minutes) {
    rig.clock.skip(minutes * MINUTE);
    timeLeft = 2 * MINUTE;
    await wake({ ...rig.context(), getRemainingTimeInMillis: () => timeLeft });
    return rig.wakes.splice(0).length;
  }

  expect([await wakesSentAfter(0), await wakesSentAfter(14), rig.metrics]).toEqual([1, 1, []]);
  expect([await wakesSentAfter(2), rig.metrics]).toEqual([0, [["RunawayScopes", 1]]]);
  expect(rig.logs).toMatchObject([{ scope: "seats/hub", reason: "Runaway", minutes: 16 }]);

  isRestless = false;
  await wakesSentAfter(1);
  isRestless = true;
  expect([await wakesSentAfter(1), rig.metrics.length]).toEqual([1, 1]);
});

test("resync counts a bridge that has stopped, but none that never ran or is long gone", async () => {
  const rig = await metered(seats("ns"));
  await rig.send({});
  for (const minutes of [1, 5, 8 * 24 * 60]) {
    rig.clock.skip(minutes * MINUTE);
    await rig.resync();
  }
  expect(rig.metrics).toEqual([0, 1, 0].map((count) => ["SilentBridges", count]));
  expect(rig.logs).toMatchObject([{ cluster: "hub", reason: "BridgeSilent", minutes: 6 }]);
});
