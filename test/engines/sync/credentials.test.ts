import { expect, test } from "vitest";
import { credentialsOf } from "#engines/sync/client.ts";
import { secretsIn } from "#runtime/tasks/cluster-io.ts";

const serverUrl = "https://api.example.com";
const cluster = { source: { file: "data/hub.yml" }, serverUrl, automationToken: { path: "hub", field: "token" } };
const secret = secretsIn({
  read: async (path) => (path === "hub" ? { server: serverUrl, token: "hunter2\n" } : undefined),
});

test("a cluster's token comes from the secret store", async () => {
  expect(await credentialsOf(cluster, false, secret)).toEqual({ serverUrl, token: "hunter2" });
});

test.each([
  ["has no automation token", { automationToken: undefined }, false],
  ["has no admin automation token", {}, true],
  ["has no serverUrl", { serverUrl: undefined }, false],
  ["secret not found", { automationToken: { path: "other", field: "token" } }, false],
  ["secret not found", { automationToken: { path: "hub", field: "constructor" } }, false],
  ["server URL mismatch", { serverUrl: "https://other.example.com" }, false],
])("%s", async (message, fields, privileged) => {
  await expect(credentialsOf({ ...cluster, ...fields }, privileged, secret)).rejects.toThrow(new RegExp(`^${message}`));
});
