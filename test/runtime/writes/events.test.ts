import { expect, test } from "vitest";
import { systemClock } from "#runtime/clock.ts";
import { EventRateLimiter, EventRecorder } from "#runtime/writes/events.ts";

const resource = { apiVersion: "batch/v1", kind: "Job", plural: "jobs" };
const EVENT = { type: "Normal", reason: "Started", message: "Admitted" };

function recording(answer) {
  const sent = [];
  const clock = { ...systemClock, now: () => clock.time, time: 1_000_000 };
  const api = { send: (request) => (sent.push(request), answer(request)) };
  const recorder = new EventRecorder(() => api, clock, new AbortController().signal, new EventRateLimiter());
  const record = (count) => {
    recorder.record({ resource, target: { namespace: "a", name: "j", uid: "1" }, events: Array(count).fill(EVENT) });
    return recorder.flush();
  };
  return { sent, clock, record };
}

test("past a burst of 100, 5 Events a second are sent and the rest dropped", async () => {
  const { sent, clock, record } = recording(async () => ({ status: 201 }));
  await record(500);
  expect(sent).toHaveLength(100);
  clock.time += 1000;
  await record(500);
  expect(sent).toHaveLength(105);
});

test.each([
  ["never answers", () => new Promise(() => {})],
  ["fails", () => Promise.reject(new Error("reset"))],
])("a server that %s holds up no run, and nothing is sent twice", async (_name, answer) => {
  const { sent, record } = recording(answer);
  await record(1);
  expect(sent).toMatchObject([
    { path: "/api/v1/namespaces/a/events", body: { involvedObject: { kind: "Job", uid: "1" } } },
  ]);
});

test("a repeated Event raises the count of the first, whichever instance sent that", async () => {
  const stored = new Map();
  const serve = async ({ method, path, body }) => {
    const name = body?.metadata.name ?? path.split("/").at(-1);
    if (method === "POST" && stored.has(name)) return { status: 409 };
    if (body) stored.set(name, { ...stored.get(name), ...body, metadata: { uid: "e", resourceVersion: "1" } });
    return { status: 200, body: stored.get(name) };
  };
  await recording(serve).record(1);
  const later = recording(serve);
  later.clock.time += 60_000;
  await later.record(3);
  expect([...stored.values()]).toMatchObject([
    { count: 4, firstTimestamp: "1970-01-01T00:16:40Z", lastTimestamp: "1970-01-01T00:17:40Z" },
  ]);
});

test("one namespace uses up only half of its scope's allowance", () => {
  const allowance = new EventRateLimiter();
  const taken = (namespace) => Array.from({ length: 500 }).filter(() => allowance.take(namespace, 1000)).length;
  expect(["flood", "calm", "late"].map(taken)).toEqual([100, 100, 0]);
});
