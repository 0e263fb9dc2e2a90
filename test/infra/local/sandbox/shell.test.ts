import { devNull } from "node:os";
import { expect, test } from "vitest";
import { ignoreShellSettings } from "#infra/local/sandbox/shell.ts";

test("nothing that the shell names is left, and the tests' own settings stay", async () => {
  const names = [
    "TENDER_URL",
    "TENDER_TOKEN",
    "KUBECONFIG",
    "AWS_PROFILE",
    "AWS_ENDPOINT_URL_DYNAMODB",
    "AWS_CONFIG_FILE",
  ];
  const env = { ...Object.fromEntries(names.map((name) => [name, "the user's"])), TENDER_TEST_SEED: "3" };
  ignoreShellSettings(env);
  expect(Object.values(env)).not.toContain("the user's");
  expect(env).toMatchObject({ TENDER_TEST_SEED: "3", KUBECONFIG: devNull });
  await expect(fetch(env.TENDER_URL)).rejects.toMatchObject({ cause: { message: "bad port" } });
});

test("the tests themselves run that way", () => {
  expect(process.env).toMatchObject({ TENDER_URL: "http://127.0.0.1:1", KUBECONFIG: devNull });
  expect(process.env).not.toHaveProperty("TENDER_TOKEN");
});
