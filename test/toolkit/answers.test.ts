import { expect, test } from "vitest";
import * as z from "zod";
import { Failure, parseAnswer, Refused } from "#toolkit/answers.ts";

test("a server's own words are in a refusal's explanation, and never in its message", () => {
  const verbatim = { message: "hunter2 is invalid", causes: [] };
  expect(new Refused("Cannot patch it", { ok: false, status: 422, message: "422 Invalid", verbatim })).toMatchObject({
    message: "Cannot patch it: 422 Invalid",
    explanation: "Cannot patch it: hunter2 is invalid",
  });
});

test("an unreadable answer is a failure", () => {
  const read = () => parseAnswer(z.object({ name: z.string() }), { ok: true, value: {} }, "Cannot read it");
  expect(read).toThrow(Failure);
  expect(read).toThrow(/^Cannot read it: unreadable answer \(name/);
});
