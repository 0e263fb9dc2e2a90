import { expect, test } from "vitest";
import * as z from "zod";
import { forgetOthers, inParallel, progressReader } from "#toolkit/tasks.ts";

const ITEMS = Array.from({ length: 20 }, (_, index) => index);

test("saved progress is parsed once, and one of another shape reads as none", () => {
  const read = progressReader(z.object({ at: z.number() }));
  const progress = { at: 1 };
  expect(read(progress)).toEqual(progress);
  expect(read(progress)).toBe(read(progress));
  expect([{ at: "then" }, "text", null, undefined].map(read)).toEqual([undefined, undefined, undefined, undefined]);
});

test("only the saved progress whose keys are out of use are cleared", async () => {
  const savedProgress = new Map(["kept", "gone"].map((key) => [key, { progress: {} }]));
  const tasks = forgetOthers({ savedProgress }, ["kept", "new"], "It is gone");
  expect(tasks).toMatchObject([{ key: "gone", reason: "It is gone" }]);
  expect(await tasks[0].run()).toEqual({});
});

test.each([
  ["every item is handled while there is time", Infinity, true, ITEMS],
  ["none is started once time is short", 3, false, [0, 1, 2]],
])("%s", async (_name, limit, isFinished, handled) => {
  const seen = [];
  const io = { isTimeShort: () => seen.length >= limit };
  expect(await inParallel(io, ITEMS, async (item) => void seen.push(item))).toBe(isFinished);
  expect(seen).toEqual(handled);
});

test("a failure is thrown only once nothing is under way", async () => {
  const done = [];
  const ending = inParallel({ isTimeShort: () => false }, [0, 1], async (item) => {
    if (item === 0) throw new Error("refused");
    await new Promise(setImmediate);
    done.push(item);
  });
  await expect(ending).rejects.toThrow("refused");
  expect(done).toEqual([1]);
});
