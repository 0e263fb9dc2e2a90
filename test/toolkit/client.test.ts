import { expect, test, vi } from "vitest";
import * as z from "zod";
import { TaskClient } from "#toolkit/client.ts";

const ITEMS = Array.from({ length: 20 }, (_, index) => index);
const resource = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
const patchOf = (name) => ({ verb: "merge", resource, target: { name }, body: {}, reason: "Apply it" });

test("an observer sends no write, and notes one as a guess where its dry run was forbidden", async () => {
  const io = { write: vi.fn(), dryRun: async () => ({ ok: false, status: 403, message: "Forbidden" }) };
  const client = new TaskClient(io, { isObserving: true });
  expect(await client.dryRunIfAllowed(z.unknown(), patchOf("a"))).toBeUndefined();
  await client.unlessWithheld(client.write(z.unknown(), patchOf("a")));
  await client.unlessWithheld(client.delete({ resource, target: { name: "b" }, reason: "Prune it" }));
  expect(client.withheld).toEqual([
    { subject: "ConfigMap/a", reason: "MaybeWanted", message: "Apply it" },
    { subject: "ConfigMap/b", reason: "Wanted", message: "Prune it" },
  ]);
  expect(io.write).not.toHaveBeenCalled();
  await expect(new TaskClient(io).dryRunIfAllowed(z.unknown(), patchOf("a"))).rejects.toThrow("Forbidden");
});

test.each([
  ["every item is handled while there is time", Infinity, true, ITEMS],
  ["none is started once time is short", 3, false, [0, 1, 2]],
])("%s", async (_name, limit, isFinished, handled) => {
  const seen = [];
  const io = { isTimeShort: () => seen.length >= limit };
  expect(await new TaskClient(io).inParallel(ITEMS, async (item) => void seen.push(item))).toBe(isFinished);
  expect(seen).toEqual(handled);
});

test("a failure is thrown only once nothing is under way", async () => {
  const done = [];
  const ending = new TaskClient({ isTimeShort: () => false }).inParallel([0, 1], async (item) => {
    if (item === 0) throw new Error("refused");
    await new Promise(setImmediate);
    done.push(item);
  });
  await expect(ending).rejects.toThrow("refused");
  expect(done).toEqual([1]);
});
