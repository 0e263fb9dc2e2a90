import { expect, test } from "vitest";
import { requestFor } from "#runtime/writes/requests.ts";
import { CONFIG_MAPS } from "#test/support/seats.ts";

const target = { namespace: "ns", name: "a", uid: "u", resourceVersion: "7" };
const request = (fields) => requestFor({ verb: "merge", resource: CONFIG_MAPS, target, body: {}, ...fields });

test.each([
  ["an update carries its version", {}, "7"],
  ["an update may waive it", { anyVersion: true }, undefined],
  ["a status write may not", { anyVersion: true, subresource: "status" }, "7"],
  ["nor may a claim", { anyVersion: true, spends: 1 }, "7"],
])("%s, and always carries the uid", (_name, fields, resourceVersion) => {
  expect(request(fields).body.metadata).toEqual({ ...target, resourceVersion });
});

test.each([
  ["an apply is forced", { verb: "apply" }, { query: { force: "true" } }],
  ["unless it says not to be", { verb: "apply", force: false }, { query: { force: "false" } }],
  ["a strategic merge says so", { verb: "strategic-merge" }, { contentType: "application/strategic-merge-patch+json" }],
  [
    "a deletion in the foreground keeps both preconditions",
    { verb: "delete", propagation: "Foreground" },
    { body: { propagationPolicy: "Foreground", preconditions: { uid: "u", resourceVersion: "7" } } },
  ],
])("%s", (_name, fields, expected) => {
  expect(request(fields)).toMatchObject(expected);
});
