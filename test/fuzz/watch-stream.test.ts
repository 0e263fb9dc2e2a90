import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { keepWatching } from "#infra/bridge/watch.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { connectionTo, testServer } from "#test/support/http.ts";
import { RUNS, soupOf } from "./cases.ts";

const event = fc.record({
  type: fc.constantFrom("ADDED", "MODIFIED", "DELETED"),
  object: fc.record({
    metadata: fc.constant({ name: "a", resourceVersion: "7" }),
    data: soupOf(["é", "🚀", "\n", "\r", '"', "\\", "}", " 12345678901234567890"]),
  }),
});
const SECRET = "hunter2";
const WHOLE = JSON.stringify({ type: "ADDED", object: { pin: SECRET, metadata: { name: "b", resourceVersion: "8" } } });
const damaged = fc.oneof(
  fc.integer({ min: 1, max: WHOLE.length - 1 }).map((length) => WHOLE.slice(0, length)),
  fc.constantFrom(WHOLE.replace(`"${SECRET}"`, SECRET), WHOLE.replace("ADDED", "NOVEL"), WHOLE.replace('"8"', "8")),
  fc.json(),
);

test("however a stream is split, each event arrives whole until a damaged line stops it, unquoted", async () => {
  let chunks = [];
  const server = await testServer(async ({ url }, response) => {
    if (!url.includes("watch=true")) return { body: { metadata: { resourceVersion: "1" }, items: [] } };
    for (const chunk of chunks) await setImmediate(response.write(chunk));
    response.end();
  });
  const api = connectionTo(server);

  const property = fc.asyncProperty(
    fc.array(event, { maxLength: 4 }),
    damaged,
    fc.integer({ min: 3, max: 60 }),
    async (events, last, size) => {
      const bytes = Buffer.from([...events.map((one) => JSON.stringify(one)), last, WHOLE].join("\n"));
      chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const [seen, stop] = [[], new AbortController()];
      const listener = {
        started() {},
        event: (one) => seen.push(one),
        stopped: (cause) => (seen.push(cause), stop.abort()),
      };
      await keepWatching({ id: "w", apiVersion: "v1", plural: "pods" }, listener, { api, clock, signal: stop.signal });
      const cause = expect.stringMatching(
        /^(the answer is not valid JSON|the API server sent something that is not a watch event)$/,
      );
      expect(seen).toEqual([...events.map((one) => ({ watch: "w", ...one })), cause]);
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: 60 });
});
