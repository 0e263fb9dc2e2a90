import { expect, test } from "vitest";
import { compress, decompress } from "#journal/format.ts";

test.each([
  ["a small value", { a: 1 }],
  ["one that shrinks a thousandfold", "x".repeat(1_000_000)],
])("%s comes back whole", (_name, value) => {
  expect(decompress(compress(value))).toEqual(value);
});

test.each([
  ["is empty", () => new Uint8Array()],
  ["is cut short", (bytes) => bytes.subarray(0, -9)],
  ["has a changed byte", (bytes) => bytes.with(14, bytes[14] ^ 1)],
  ["states a size of gigabytes", (bytes) => bytes.with(-1, 0xff)],
])("a body that %s is refused", (_name, damage) => {
  const damaged = damage(compress({ notes: ["one", "two", "three"] }));
  expect(() => decompress(damaged)).toThrow(/unexpected end|incorrect (data|length) check/);
});
