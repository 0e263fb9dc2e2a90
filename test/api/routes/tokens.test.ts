import { expect, test } from "vitest";
import { testApi } from "#test/support/api.ts";

test("a token works from its creation to its revocation, and only its hash is kept", async () => {
  const { ask, ports } = await testApi();
  const { token } = await ask("/v1/tokens/create", { body: { name: "ci", namespaces: ["team"] } });
  const statuses = async () => {
    const answers = ["team", "other"].map((namespace) => ask(`/v1/status?namespace=${namespace}`, { token }));
    return (await Promise.all(answers)).map(({ status }) => status);
  };
  expect(await statuses()).toEqual([200, 403]);

  const listed = await ask("/v1/tokens");
  expect(listed.items[0]).toEqual({ name: "ci", role: "viewer", namespaces: ["team"], createdAt: expect.any(String) });
  expect(listed.text + (await ports.registry.store.get("tokens", "ci"))).not.toContain(token);
  await ask("/v1/tokens/revoke", { body: { name: "ci" } });
  expect(await statuses()).toEqual([401, 401]);
});

test("what would lock operators out or widen a token is refused", async () => {
  const { ask } = await testApi();
  for (const [path, body, status, error] of [
    ["/v1/tokens/create", { name: "viewer", role: "operator" }, 409, "There is a token named viewer already"],
    ["/v1/tokens/create", { name: "a", role: "operator", namespaces: ["team"] }, 400, "Only a viewer can be confined"],
    ["/v1/tokens/create", { name: "a", namespaces: [] }, 400, "namespaces: "],
    ["/v1/tokens/create", { name: "../a" }, 400, "name: "],
    ["/v1/tokens/revoke", { name: "veiwer" }, 404, "Did you mean viewer?"],
    ["/v1/tokens/revoke", { name: "operator" }, 409, "the last operator's token"],
  ]) {
    expect(await ask(path, { body })).toMatchObject({
      status,
      error: expect.stringContaining(error),
    });
  }
});
