import { expect, test } from "vitest";
import * as z from "zod";
import { forgetOthers, progressReader } from "#toolkit/tasks.ts";

test("saved progress is parsed once, and one of another shape reads as none", () => {
  const read = progressReader(z.object({ at: z.number() }));
  const progress = { at: 1 };
  expect(read(progress)).toEqual(progress);
  expect(read(progress)).toBe(read(progress));
  expect([{ at: "then" }, "text", null, undefined].map(read)).toEqual([undefined, undefined, undefined, undefined]);
});

test("saved progress is cleared only for keys that are out of use", async () => {
  const savedProgress = new Map(["kept", "gone"].map((key) => [key, { progress: {} }]));
  const tasks = forgetOthers({ savedProgress }, ["kept", "new"], "It is gone");
  expect(tasks).toMatchObject([{ key: "gone", reason: "It is gone" }]);
  expect(await tasks[0].run()).toEqual({});
});
