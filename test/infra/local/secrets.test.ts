import { expect, test } from "vitest";
import { openSecretFolder } from "#infra/local/secrets.ts";
import { writeFiles } from "#test/support/files.ts";
import { tempFolder } from "#test/support/temp.ts";

const storeWith = async (text) => openSecretFolder(await writeFiles(await tempFolder(), { "shop/db.yml": text }));

test.each(["pin: 0042\nok: yes\n", "\ufeff---\r\npin: '0042'\r\nok: yes\r\n---\r\n", '{"pin": "0042", "ok": "yes"}'])(
  "%j keeps its values as written",
  async (text) => {
    const store = await storeWith(text);
    expect([await store.read("shop/db", 3), await store.read("shop/other")]).toEqual([
      { pin: "0042", ok: "yes" },
      undefined,
    ]);
  },
);

test.each([
  ["pin: [hunter2]", "shop/db", "flat map"],
  ['pin: "hunter2', "shop/db", "line 1 is not valid YAML"],
  ["pin: *hunter2", "shop/db", "in quotes"],
  ["pin: !hunter2", "shop/db", "line 1 is not valid YAML"],
  ["", "shop/db", "flat map"],
  ["", "../shop/db", "leaves the folder"],
])("%j at %s is refused without a value", async (text, path, cause) => {
  const { message } = await (await storeWith(text)).read(path).catch((error) => error);
  expect([message.includes(cause), message.includes("hunter2")]).toEqual([true, false]);
});

test("a secret with versions gives the one that is asked for, and no other in its place", async () => {
  const files = { "shop/db.yml": "pin: c", "shop/db@1.yml": "pin: a", "shop/db@2.yml": "pin: b" };
  const store = await openSecretFolder(await writeFiles(await tempFolder(), files));
  const found = await Promise.all([1, 2, 3, undefined].map((version) => store.read("shop/db", version)));
  expect(found).toEqual([{ pin: "a" }, { pin: "b" }, undefined, { pin: "c" }]);
  expect(await store.read("blog/db", 1)).toBeUndefined();
});
