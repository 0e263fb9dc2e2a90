import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, test } from "vitest";
import { testSandbox } from "#test/support/sandbox.ts";
import { loadScenarios, reasonToSkip } from "#test/support/scenario-format.ts";
import { play } from "#test/support/scenario.ts";
import { serve } from "#test/support/serve.ts";

const scenarios = await loadScenarios(fileURLToPath(new URL("../scenarios/quota", import.meta.url)));

describe("the quota scenarios, through tender serve", () => {
  let sandbox;
  let host;
  let anyFailed = false;

  beforeAll(async () => {
    sandbox = await testSandbox({ controllers: ["garbagecollector"] });
    host = await serve({ kubeconfig: sandbox.kubeconfig, mode: "active" });
  });

  afterAll(async () => {
    if (anyFailed) console.error(`tender serve printed:\n${host.output()}`);
    await host?.stop();
    await sandbox?.stop();
  });

  for (const scenario of scenarios) {
    test.concurrent(`${scenario.name}: ${scenario.about}`, async ({ skip, onTestFailed }) => {
      const reason = reasonToSkip(scenario, sandbox);
      if (reason) skip(reason);
      onTestFailed(() => {
        anyFailed = true;
      });
      await play(scenario, { hub: sandbox.api });
    });
  }
});
