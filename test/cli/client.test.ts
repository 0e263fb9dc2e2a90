import { afterEach, expect, test, vi } from "vitest";
import { listClusters } from "#api/routes/clusters.ts";
import { call } from "#cli/client.ts";
import { testServer } from "#test/support/http.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  [429, /concurrency cap/],
  [502, /See its log/],
  [404, /Check TENDER_URL/],
])("a %i that is not Tender's own names its remedy", async (status, remedy) => {
  vi.stubEnv("TENDER_URL", await testServer(() => ({ status, body: { Message: null } })));
  vi.stubEnv("TENDER_TOKEN", "token");
  await expect(call(listClusters, {})).rejects.toThrow(remedy);
});

test("a forgotten export names both places that print one", async () => {
  vi.stubEnv("TENDER_URL", await testServer(() => ({ status: 200, body: {} })));
  vi.stubEnv("TENDER_TOKEN", "");
  await expect(call(listClusters, {})).rejects.toThrow(/export line that npm start or tender serve printed/);
});
