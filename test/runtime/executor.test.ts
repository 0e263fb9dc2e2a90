import { expect, test } from "vitest";
import { systemClock } from "#runtime/clock.ts";
import { openLink } from "#runtime/cluster-io.ts";
import { ApiServer } from "#test/simulation/stand-ins/api-server.ts";
import { CONFIG_MAPS, seats } from "#test/support/seats.ts";

test("a write's answer becomes a fact, without waiting for its event", async () => {
  const server = new ApiServer(Date.now);
  const { executor } = openLink({ send: async (request) => server.handle(request) }, systemClock, undefined);
  const target = { namespace: "hall", name: "guest" };
  const write = { verb: "create", resource: CONFIG_MAPS, target, body: { data: { seat: "yes" } }, reason: "Seat" };
  const { changes } = await executor.write(write, [seats("hall").guests]);
  expect(changes).toMatchObject([{ key: "hall/guest", fact: { data: { seat: "yes" } } }]);
});
