import { expect, test } from "vitest";
import { tender } from "#test/support/serve.ts";

async function access(...args: string[]) {
  const run = tender("sync", "access", "examples/sync", ...args, "-o", "json");
  return { code: await run.exit, ...JSON.parse(run.stdout()) };
}

test.concurrent("lists a person's clusters, under the keys that are enforced", async () => {
  const grant = { as: "example-developer", namespace: "storefront", kind: "ClusterRole", name: "view" };
  expect(await access("developer", "--user-keys", "github_username")).toMatchObject({
    code: 0,
    clusters: [{ cluster: "hub", grants: [grant] }],
    errors: [],
  });
});

test.concurrent("a name that nobody has is a problem, and not a lack of access", async () => {
  expect(await access("nobody")).toMatchObject({ code: 1, errors: [expect.stringContaining('"nobody"')] });
});
