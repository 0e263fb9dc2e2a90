import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { oneContext } from "#clusters/stored-kubeconfig.ts";
import { run } from "#test/support/run.ts";
import { tempFolder } from "#test/support/temp.ts";
import { standalone } from "../../scripts/standalone.mjs";

const PROGRAM = `
import { parseKubeconfig } from "#clusters/kubeconfig.ts";
for (const text of process.argv.slice(2)) {
  const options = {};
  await parseKubeconfig(text).applyToHTTPSOptions(options);
  console.log(options.agent.constructor.name, options.headers.Authorization);
}`;

test("what is left of the Kubernetes client still gives a stored kubeconfig's proxy and token", async () => {
  const outfile = join(await tempFolder(), "program.mjs");
  await build({ ...standalone, stdin: { contents: PROGRAM, resolveDir: "." }, outfile });
  const server = "https://127.0.0.1:6443";
  const idToken = `e30.${Buffer.from(JSON.stringify({ exp: 2 ** 32 })).toString("base64url")}.e30`;
  const { stdout } = await run(process.execPath, [
    outfile,
    oneContext({ server, "proxy-url": "socks5://127.0.0.1:1080" }, { token: "a" }),
    oneContext({ server, "proxy-url": "http://127.0.0.1:3128" }, { token: "b" }),
    oneContext({ server }, { "auth-provider": { name: "oidc", config: { "id-token": idToken } } }),
  ]);
  expect(stdout.trim().split("\n")).toEqual([
    expect.stringMatching(/^SocksProxyAgent\d* Bearer a$/),
    expect.stringMatching(/^HttpsProxyAgent\d* Bearer b$/),
    `Agent Bearer ${idToken}`,
  ]);
});
