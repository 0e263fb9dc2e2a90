import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startHost } from "#infra/local/host.ts";
import { bundleOf, pushOf } from "#test/support/sync/namespaces.ts";
import { syncSandbox } from "#test/support/sync/sandbox.ts";
import { testStore } from "#test/support/table.ts";
import { tempFolder } from "#test/support/temp.ts";
import { expectSoon } from "#test/support/wait.ts";

const TOKEN = "an-operator-token-for-this-test-only";
const [hub, other] = [syncSandbox(), syncSandbox()];

test("a pushed tree copies a token from another cluster", async () => {
  await other.run({ issuer: {} });
  await other.cluster.create({
    apiVersion: "v1",
    kind: "Secret",
    type: "kubernetes.io/service-account-token",
    metadata: { namespace: "issuer", name: "bot", annotations: { "kubernetes.io/service-account.name": "bot" } },
    data: { token: btoa("issued") },
  });
  const host = await startHost({
    data: join(await tempFolder(), "data"),
    tableEndpoint: (await testStore()).endpoint,
    port: 0,
    clusters: Object.entries({ hub, other }).map(([name, { sandbox }]) => ({ name, kubeconfig: sandbox.kubeconfig })),
    engines: ["sync"],
    mode: "active",
    token: TOKEN,
    logLevel: "ERROR",
  });
  onTestFinished(() => host.stop());
  await host.ready;

  const openshiftServiceAccountTokens = [{ namespace: { $ref: "/namespaces/issuer.yml" }, serviceAccountName: "bot" }];
  const namespaces = { issuer: { cluster: "other" }, reader: { openshiftServiceAccountTokens } };
  const pushed = await fetch(`${host.url}/v1/bundles`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(pushOf(bundleOf(namespaces, { clusters: { other: {} } }))),
  });
  expect(pushed.status).toBe(200);
  await expectSoon(() => hub.get("Secret/reader/other-issuer-bot")).toMatchObject({ data: { token: btoa("issued") } });
});
