import { expect, test } from "vitest";
import { readManifests } from "#infra/local/sandbox/kube.ts";
import { tempFile } from "#test/support/temp.ts";

const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "a" } };
const YAML = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n";

const read = async (content) => readManifests(await tempFile("team.yaml", content));

test.each([
  ["a byte-order mark and CRLF", `\uFEFF${YAML.replaceAll("\n", "\r\n")}`],
  ["empty documents", `---\n# nothing\n---\n${YAML}---\n`],
  ["JSON", JSON.stringify(namespace)],
])("a file with %s reads as a clean one", async (_name, content) => {
  expect(await read(content)).toEqual([namespace]);
});

test("an error names the file, the document and the field", async () => {
  await expect(read(`${YAML}---\napiVersion: v1\n`)).rejects.toThrow(/team\.yaml: document \[1\]\.kind/);
});
