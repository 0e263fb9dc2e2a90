import { expect, test } from "vitest";
import { testApi } from "#test/support/api.ts";

test("answers and refusals alike forbid caching, framing and anything inline or from elsewhere", async () => {
  const { url } = await testApi();
  for (const [path, token, status] of [
    ["/v1/status", "viewer", 200],
    ["/v1/status", "guess", 401],
    ["/constructor", "viewer", 404],
  ]) {
    const response = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
    const headers = Object.fromEntries(response.headers);
    expect(response.status).toBe(status);
    expect(headers).toMatchObject({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
    expect(headers["content-security-policy"]).not.toMatch(/unsafe|http|\*/);
  }
});
