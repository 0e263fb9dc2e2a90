import { expect, test } from "vitest";
import { refusalOf } from "#clusters/refusal.ts";

const CALL =
  'Internal error occurred: failed calling webhook "a.example": failed to call webhook: Post "https://h/canary"';

test.each([
  [
    `${CALL}: dial tcp 10.0.0.1:443: connect: connection refused`,
    'failed calling webhook "a.example": connection refused',
  ],
  [`${CALL}: context deadline exceeded`, 'failed calling webhook "a.example": context deadline exceeded'],
  [
    `${CALL}: tls: failed to verify certificate: x509: certificate signed by unknown authority`,
    'failed calling webhook "a.example": certificate signed by unknown authority',
  ],
  [`${CALL}: canary`, 'failed calling webhook "a.example"'],
  ['admission webhook "a.example" denied the request: canary EOF', 'admission webhook "a.example" denied the request'],
  [
    "conversion webhook for kueue.x-k8s.io/v1beta1, Kind=Workload failed: canary: no such host",
    "conversion webhook for kueue.x-k8s.io/v1beta1, Kind=Workload failed: no such host",
  ],
  ["etcdserver: mvcc: database space exceeded", "etcdserver: mvcc: database space exceeded"],
  ["Internal error occurred: context deadline exceeded", "context deadline exceeded"],
  ['jobs.batch "a" is forbidden: exceeded quota: small, requested: canary', "exceeded quota: small"],
  [
    "failed to create typed patch object (a/b): .value: expected string, got canary",
    "failed to create typed patch object",
  ],
  ['Invalid value: "etcdserver: canary"', undefined],
])("of a Job's refusal, only a known cause is kept: %s", (message, cause) => {
  const expected = ["500 Internal Server Error", cause].filter(Boolean).join(": ");
  expect(refusalOf({ status: 500, body: { message } }, {}).message).toBe(expected);
});

test("the cause that an internal error repeats among its details hides no known one", () => {
  const body = { message: `${CALL}: EOF`, details: { causes: [{ message: "canary" }] } };
  expect(refusalOf({ status: 500, body }, {}).message).toMatch(/"a.example": EOF$/);
});
