import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LocalRegistry } from "#infra/local/registry.ts";
import { tempFolder } from "#test/support/temp.ts";

test("a file that is not UTF-8 takes out only its own record, and a hidden one none", async () => {
  const data = await tempFolder();
  const registry = new LocalRegistry(data, { error() {} });
  await registry.adoptToken("token");
  for (const file of ["resaved.json", "._serve.json"]) {
    await writeFile(join(data, "registry/tokens", file), '\ufeff{"format":1}', "utf16le");
  }
  expect(await registry.tokens()).toMatchObject([{ name: "serve" }]);
  expect([...(await registry.unreadable("tokens")).keys()]).toEqual(["resaved"]);
});
