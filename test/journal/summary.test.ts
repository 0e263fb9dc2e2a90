import { expect, test } from "vitest";
import { publishSummary, readSummary } from "#journal/summary.ts";
import { testStore } from "#test/support/table.ts";

test("a frozen pass cannot put back an outdated summary", async () => {
  const { table } = await testStore();
  const publish = (old, engine) => publishSummary(table, "test/hub", old, { watches: [], engine });
  const first = await publish(undefined, "first");
  await publish(first, "second");
  await expect(publish(first, "stale")).rejects.toThrow("Another pass changed the summary");
  expect(await readSummary(table, "test/hub")).toMatchObject({ engine: "second" });
});
