import { describe, expect, test } from "vitest";
import { keyOf } from "#engines/work/manifests/manifest.ts";
import { inWaves } from "#engines/work/manifests/waves.ts";
import { Work } from "#engines/work/objects.ts";
import { workStatus } from "#engines/work/status/status.ts";
import { configMap } from "#test/engines/work/builders.ts";

const MINUTE = 60_000;
const MIRROR = { reportBackStrategy: { type: "Mirror" } };
const applied = (fields = {}, more = {}) => ({ result: "Applied", message: "", live: configMap(fields), ...more });
const drifted = (...paths) => ({ ...applied(), result: "FoundDrifts", drifts: paths.map((path) => ({ path })) });
const reasons = ({ conditions }) => conditions.map(({ reason }) => reason);

/** The status after a reconcile that gave each manifest this outcome, or no turn. */
function after(results, { spec = {}, status, now = 0, isFinished = true } = {}) {
  const work = Work.parse({ metadata: { name: "shop", uid: "u", resourceVersion: "1", generation: 1 }, spec, status });
  const identifiers = results.map((_, ordinal) => ({ ordinal, kind: "ConfigMap", name: `c${ordinal}` }));
  const manifests = identifiers.map((identifier) => ({ identifier, key: keyOf(identifier), content: {} }));
  const outcomes = new Map(
    manifests.map((manifest, index) => [manifest, results[index]]).filter(([, result]) => result),
  );
  return workStatus(work, { manifests, outcomes, isFinished }, now);
}

test("with no manifests, all are applied and available", () => {
  expect(reasons(after([]))).toEqual(["AllManifestsApplied", "AllManifestsAvailable"]);
});

test.each([
  [
    "a degraded diff counts as reported",
    "FoundDiffInDegradedMode",
    "FoundDiffInDegradedMode",
    "AllManifestsDiffReported",
  ],
  ["any failure is a failure to report", "FailedToTakeOver", "FailedToReportDiff", "SomeManifestsHaveNotReportedDiff"],
])("under ReportDiff %s, and the other conditions go", (_name, result, ofEntry, ofWork) => {
  const spec = { applyStrategy: { type: "ReportDiff" } };
  const status = after([{ result, message: "" }], { spec, status: after([applied()]) });
  expect([reasons(status.manifestConditions[0]), reasons(status)]).toEqual([[ofEntry], [ofWork]]);
});

test("a mirrored status goes when Mirror is turned off", () => {
  const results = [applied({ status: { phase: "Active" } })];
  const status = after(results, { spec: MIRROR });
  expect(status.manifestConditions[0].backReportedStatus.observedStatus.status).toEqual({ phase: "Active" });
  expect(after(results, { status }).manifestConditions[0].backReportedStatus).toBeUndefined();
});

test("the same findings a minute later change nothing, nor does another agent's wording", () => {
  const results = [drifted("/a"), applied({ status: {} })];
  const status = after(results, { spec: MIRROR });
  status.manifestConditions[1].conditions[0].message = "In other words";
  expect(after(results, { spec: MIRROR, status, now: MINUTE })).toEqual(status);
});

test("further drift keeps the time of the first", () => {
  const status = after([drifted("/a", "/b")], { status: after([drifted("/a")]), now: MINUTE });
  expect(status.manifestConditions[0].driftDetails).toMatchObject({
    firstDriftedObservedTime: "1970-01-01T00:00:00Z",
    observationTime: "1970-01-01T00:01:00Z",
    observedInMemberClusterGeneration: 0,
  });
});

test("a reconcile that is cut short reports its entries, and leaves the Work's conditions", () => {
  const status = after([applied(), undefined], { isFinished: false });
  expect([status.conditions, status.manifestConditions.map(reasons)]).toEqual([[], [["Applied", "Available"], []]]);
});

describe("an oversized status", () => {
  const results = [applied({ status: { blob: "x".repeat(1_500_000) } }), drifted("/a", "/b", "/c")];
  const status = after(results, { spec: MIRROR });

  test("loses its details", () => {
    const [mirrored, drifting] = status.manifestConditions;
    expect([reasons(status).at(-1), mirrored.backReportedStatus]).toEqual(["Oversized", undefined]);
    expect(drifting.driftDetails.observedDrifts).toEqual([
      { path: "/a and 2 more path(s)", valueInHub: "(omitted)", valueInMember: "(omitted)" },
    ]);
  });

  test("stays marked while it keeps a trimmed entry, and no longer", () => {
    expect(after([undefined, undefined], { spec: MIRROR, status })).toEqual(status);
    expect(reasons(after(results, { status }))).not.toContain("Oversized");
  });

  test("that is made of refusals has them shortened", () => {
    const refused = { result: "ManifestApplyFailed", message: "x".repeat(40_000) };
    const lengthWith = (count) => after(Array(count).fill(refused)).manifestConditions[0].conditions[0].message.length;
    expect([lengthWith(1), lengthWith(100)]).toEqual([32_768, 200]);
  });
});

test("a custom resource goes in the last wave, whatever it is called", () => {
  const [custom, webhook, service] = [
    { group: "serving.knative.dev", resource: "services" },
    { group: "admissionregistration.k8s.io", resource: "mutatingwebhookconfigurations" },
    { resource: "services" },
  ].map((identifier) => ({ identifier }));
  expect(inWaves([custom, webhook, service])).toEqual([[service], [webhook], [custom]]);
});
