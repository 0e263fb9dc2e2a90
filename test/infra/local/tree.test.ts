import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { describeProblem } from "#engines/sync/bundle.ts";
import { bindingsAt, resolveEntry } from "#engines/sync/desired.ts";
import { hashOf } from "#engines/sync/manifests/hash.ts";
import { loadTree } from "#engines/sync/tree/load.ts";
import { openTree } from "#infra/local/tree.ts";
import { tempFolder } from "#test/support/temp.ts";

const EXAMPLE = "examples/sync";

async function copyOfExample() {
  const root = join(await tempFolder(), "café tree");
  cpSync(EXAMPLE, root, { recursive: true });
  return root;
}

async function desiredIn(root: string) {
  const { clusters, problems } = loadTree(openTree(root));
  const [{ entries, roleBindings, managedKinds }] = clusters[0].namespaces;
  const resolved = await Promise.all(entries.map((entry) => resolveEntry(entry, async () => ({ a: "b" }))));
  const objects = [
    ...resolved.flatMap(({ desired }) => desired),
    ...bindingsAt("RoleBinding", roleBindings, 0).desired,
  ];
  const hashed = objects.map(({ file: _file, ...object }) => ({ ...object, hash: hashOf(object.manifest) }));
  return { problems, managedKinds, objects: hashed };
}

test("the example declares its objects", async () => {
  const { problems, objects } = await desiredIn(EXAMPLE);
  expect(problems).toEqual([]);
  expect(objects.map(({ kind, name }) => `${kind}/${name}`).join(" ")).toBe(
    "ConfigMap/settings Service/web Deployment/web Secret/database ConfigMap/whereabouts RoleBinding/view-developer",
  );
  expect(objects[4].manifest.data).toEqual({
    cluster: "hub",
    namespace: "storefront",
    purpose: "The café's online shop",
  });
});

const same = (text: string) => text;
const endingIn = (ending: string) => (text: string) =>
  text.replace(/\.yml$|(?<=(?:\$ref|path): \S+)\.yml(?!\.)/g, ending);
const asJson = (text: string, file: string) =>
  file.endsWith(".j2") ? text : JSON.stringify(parse(endingIn(".json")(text)), null, "\t");
const accented = (text: string) => text.replaceAll("/shop/", "/épicerie/").replace("com/épicerie", "com/shop");

test.each([
  ["with CRLF", same, (text) => text.replaceAll("\n", "\r\n")],
  ["with a byte-order mark", same, (text) => `\ufeff${text}`],
  ["with both, and empty documents around", same, (text) => `\ufeff---\n---\n${text}---\n`.replaceAll("\n", "\r\n")],
  ["with accents in comments and folders", accented, (text) => `# Révisé\n${accented(text)}`],
  ["as .yaml", endingIn(".yaml"), endingIn(".yaml")],
  ["as JSON", endingIn(".json"), asJson],
])("the example saved %s gives the same objects and hashes", async (_name, rename, resave) => {
  const root = await tempFolder();
  for (const file of readdirSync(EXAMPLE, { recursive: true }).filter((path) => /\.yml/.test(path))) {
    const path = join(root, rename(file));
    mkdirSync(join(path, ".."), { recursive: true });
    writeFileSync(path, resave(readFileSync(join(EXAMPLE, file), "utf8"), file));
  }
  expect(await desiredIn(root)).toEqual(await desiredIn(EXAMPLE));
});

test("links inside the tree are followed, a loop of them ends, and other files are passed over", async () => {
  const root = await copyOfExample();
  cpSync(join(root, "resources/shop"), join(root, "elsewhere"), { recursive: true });
  rmSync(join(root, "resources/shop"), { recursive: true });
  symlinkSync("../elsewhere", join(root, "resources/shop"));
  symlinkSync("..", join(root, "data/shop/loop"));
  for (const name of ["README.md", "._namespace.yml", "namespace.yml~"])
    writeFileSync(join(root, "data/shop", name), "[");
  expect(await desiredIn(root)).toEqual(await desiredIn(EXAMPLE));
});

const SETTINGS = "resources/shop/settings.yml";
const linkOut = (path: string, outside: string) => {
  cpSync(path, outside, { recursive: true });
  rmSync(path, { recursive: true });
  symlinkSync(outside, path);
};

test.each([
  ["a manifest that links out", SETTINGS, linkOut, "it leads out of the tree"],
  ["a document that links out", "data/people/developer.yml", linkOut, "it leads out of the tree"],
  ["a folder that links out", "data/people", linkOut, "Cannot read data/people: it leads out of the tree"],
  ["a link to nothing", "data/team", (path) => symlinkSync("absent", path), "data/team: it does not exist"],
  ["a missing manifest", SETTINGS, (path) => rmSync(path), "it does not exist (data/shop/namespace.yml:14)"],
  ["Latin-1", SETTINGS, (path) => writeFileSync(path, "a: é", "latin1"), "Save it as UTF-8"],
  ["UTF-16", SETTINGS, (path) => writeFileSync(path, "\ufeffa: b", "utf16le"), "Save it as UTF-8"],
  ["a huge file", SETTINGS, (path) => truncateSync(path, 2 ** 30), "larger than the limit of 4 MiB"],
])("%s is refused, and blocks every deletion", async (_name, file, spoil, cause) => {
  const root = await copyOfExample();
  spoil(join(root, file), `${root} outside`);
  const { problems } = loadTree(openTree(root));
  expect(problems.map((problem) => [describeProblem(problem), problem.only])).toEqual([
    [expect.stringContaining(cause), undefined],
  ]);
});

test("a folder with no data folder is no tree", () => {
  expect(() => openTree(join(EXAMPLE, "data"))).toThrow("has no data folder");
});
