import { expect, test } from "vitest";
import { provide } from "#test/support/sync/documents.ts";

const RECEIVERS = "receivers: [{name: hunter2}]";

async function errorOf(config, fields = {}) {
  const entry = { provider: "vault-secret", path: "alerts", validate_alertmanager_config: true, ...fields };
  return (await provide(entry, {}, { secrets: { alerts: { "alertmanager.yaml": config } } })).error;
}

test("a sound configuration passes, and none is checked unless the entry asks", async () => {
  expect(await errorOf(`route: {receiver: hunter2, routes: [{continue: true}]}\n${RECEIVERS}`)).toBeUndefined();
  expect(await errorOf("[", { validate_alertmanager_config: false })).toBeUndefined();
});

test.each([
  ["hunter2: [", "not valid YAML"],
  [RECEIVERS, "route is missing"],
  [`route: {}\n${RECEIVERS}`, "needs a receiver"],
  [`route: {receiver: hunter2, routes: [{receiver: hunter3}]}\n${RECEIVERS}`, "not defined"],
  ["route: {receiver: hunter2}\nreceivers: [{name: hunter2}, {name: hunter2}]", "same name"],
  ["", "no such key", { alertmanager_config_key: "other" }],
])("%j is refused without a quote", async (config, cause, fields = {}) => {
  const error = await errorOf(config, fields);
  expect(error).toContain(cause);
  expect(error).not.toContain("hunter");
});
