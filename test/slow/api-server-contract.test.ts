import { afterAll, beforeAll } from "vitest";
import { apiServerContract } from "#test/support/api-server/contract.ts";
import { testSandbox } from "#test/support/sandbox.ts";

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ controllers: [] });
});
afterAll(() => sandbox?.stop());

apiServerContract(() => sandbox.api);
