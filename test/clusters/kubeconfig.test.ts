import { expect, test } from "vitest";
import { stringify } from "yaml";
import { loadKubeconfig } from "#clusters/kubeconfig.ts";
import { kubeconfigFor } from "#test/support/http.ts";
import { tempFile } from "#test/support/temp.ts";

const SERVER = "https://127.0.0.1:6443";
const config = kubeconfigFor(SERVER);
const clean = stringify(config);

const load = async (content) => loadKubeconfig(await tempFile("kubeconfig", content));

test.each([
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["a byte-order mark", `\uFEFF${clean}`],
  ["empty documents", `---\n# nothing\n---\n${clean}---\n`],
  ["JSON with tabs", JSON.stringify(config, null, "\t")],
])("a kubeconfig with %s reads as a clean one", async (_name, content) => {
  const loaded = await load(content);
  expect([loaded.getCurrentCluster().server, loaded.getCurrentUser().token]).toEqual([SERVER, "canary"]);
});

test.each([
  ["nothing", "", /lists no clusters/],
  ["broken YAML", clean.replace("token: canary", 'token: "canary'), /line \d+ is not valid YAML/],
  ["two documents", `${clean}---\n${clean}`, /holds 2 YAML documents/],
  ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le"), /UTF-8/],
  ["no current context", stringify({ ...config, "current-context": "" }), /no current-context/],
  ["a missing user", stringify({ ...config, users: [] }), /names a user that it does not list/],
  ["a server that is no URL", stringify(kubeconfigFor("example")), /not an HTTP\(S\) URL/],
  [
    "a missing certificate",
    stringify({ ...config, users: [{ name: "test", user: { "client-certificate": "gone.crt" } }] }),
    /gone\.crt/,
  ],
  ["too many bytes", "#".repeat(17 * 2 ** 20), /limit of 16 MiB/],
])("a kubeconfig with %s is refused with the cause, and no credential", async (_name, content, cause) => {
  const { message } = await load(content).catch((error) => error);
  expect(message).toMatch(cause);
  expect(message).not.toContain("canary");
});
