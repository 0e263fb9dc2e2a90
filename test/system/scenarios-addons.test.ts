import { withGeneratedRbac } from "#test/support/least-privilege.ts";
import { testSandbox } from "#test/support/sandbox.ts";
import { describeScenarios } from "#test/support/scenarios/suite.ts";
import { serve } from "#test/support/serve.ts";

const hubWith = (crds) => async (keep) => {
  const hub = keep(await testSandbox({ engine: crds, controllers: [] }));
  return { hub, host: keep(await serve(await withGeneratedRbac("addons", hub))) };
};

await describeScenarios(["addons", "addons-fixes"], hubWith("addons"));
await describeScenarios("addons-v1alpha1", hubWith("addons/v1alpha1"));
