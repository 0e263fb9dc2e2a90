import { describe, expect, test } from "vitest";
import { autoscaler, deployment, ignoring, job, LEGACY, networkPolicy, secret } from "#test/support/manifests.ts";
import { AVAILABLE, reasons, workRig, workSandbox } from "#test/support/works.ts";

const sandbox = workSandbox();
const VERSION = "app.kubernetes.io/version";

/** A rig whose manifests and references need no namespace, with one strategy unless a step adds to it. */
async function member(strategy) {
  const rig = await workRig(sandbox);
  const placed = (manifest) => ({ ...manifest, metadata: { ...manifest.metadata, namespace: rig.id } });
  return {
    ...rig,
    apply: (manifests, more = {}) => rig.apply(manifests.map(placed), { ...strategy, ...more }),
    get: (manifest) => rig.cluster.get(placed(manifest)),
    edit: (manifest, patch) => rig.cluster.patch(placed(manifest), patch).then(rig.converge),
    remove: (manifest) => rig.cluster.delete(placed(manifest)).then(rig.converge),
    entry: async () => (await rig.status()).manifestConditions[0],
  };
}

describe.each(["ClientSideApply", "ServerSideApply"])("under %s", (type) => {
  test("an unknown field fails its manifest with its path, at creation, in an edit and in a report", async () => {
    const rig = await member({ type });
    const refusal = async (more) =>
      (await rig.apply([networkPolicy("form")], more)).manifestConditions[0].conditions[0];
    const message = expect.stringContaining('unknown field "spec.ingress[0].form"');
    expect(await refusal()).toMatchObject({ reason: "ManifestApplyFailed", message });
    expect(await rig.get(networkPolicy("from"))).toBeUndefined();

    await rig.apply([networkPolicy("from")]);
    expect(await refusal()).toMatchObject({ reason: "ManifestApplyFailed", message });
    expect(await refusal({ type: "ReportDiff" })).toMatchObject({ reason: "FailedToReportDiff", message });
    expect((await rig.get(networkPolicy("from"))).spec.ingress).toEqual(networkPolicy("from").spec.ingress);
  });

  test("OpenShift's legacy fields are accepted, and are no drift", async () => {
    const rig = await member({ type });
    expect(reasons(await rig.apply(LEGACY))).toEqual(AVAILABLE);
    expect(reasons(await rig.apply(LEGACY, { whenToApply: "IfNotDrifted" }))).toEqual(AVAILABLE);
  });

  test("an autoscaler's replicas outlast an edit, and are neither drift nor a diff", async () => {
    const rig = await member({ type });
    const manifests = (spec) => [deployment({ replicas: 3, ...spec }), autoscaler()];
    await rig.apply(manifests());
    await rig.apply(manifests(), { allowCoOwnership: true });
    rig.takeWrites();
    await rig.edit(deployment(), { spec: { replicas: 11 } });
    expect(rig.takeWrites().filter(({ path }) => path.includes("/deployments/"))).toEqual([]);

    const edited = manifests({ minReadySeconds: 5 });
    await rig.apply(edited);
    expect((await rig.get(deployment())).spec).toMatchObject({ replicas: 11, minReadySeconds: 5 });
    await rig.apply(edited, { whenToApply: "IfNotDrifted" });
    expect(await rig.results()).toEqual(["Applied", "Applied"]);
    await rig.apply(edited, { type: "ReportDiff" });
    expect(await rig.results()).toEqual(["NoDiffFound", "NoDiffFound"]);
    await rig.apply(edited, { type: "ReportDiff", comparisonOption: "FullComparison" });
    expect((await rig.entry()).diffDetails.observedDiffs.map(({ path }) => path)).not.toContain("/spec/replicas");
  });

  test("replicas that leave the manifest stay as they are", async () => {
    const rig = await member({ type });
    await rig.apply([deployment({ replicas: 6 })]);
    await rig.apply([deployment()]);
    await rig.apply([deployment({ minReadySeconds: 5 })], { whenToApply: "IfNotDrifted" });
    expect([(await rig.get(deployment())).spec.replicas, await rig.results()]).toEqual([6, ["Applied"]]);
  });

  test("a field that the annotation lists is left alone, and a bad annotation fails its manifest", async () => {
    const rig = await member({ type });
    const web = (pointers, spec) => deployment(spec, ignoring(pointers));
    const image = "/spec/template/spec/containers/0/image";
    await rig.apply([web(image)]);
    await rig.edit(web(), [{ op: "replace", path: image, value: "web:2" }]);
    await rig.apply([web(image, { minReadySeconds: 5 })]);
    const { spec } = await rig.get(web());
    expect([spec.template.spec.containers[0].image, spec.minReadySeconds]).toEqual(["web:2", 5]);

    await rig.apply([web("spec.replicas")]);
    const message = expect.stringMatching(/tender.dev\/ignore-fields.* no JSON pointer/);
    expect((await rig.entry()).conditions).toMatchObject([{ reason: "ManifestApplyFailed", message }]);
  });

  test("a key that leaves stringData leaves the Secret, and another's key stays", async () => {
    const rig = await member({ type });
    const keysAfter = async (stringData) => {
      await rig.apply([secret({ stringData })]);
      return Object.keys((await rig.get(secret())).data);
    };
    await keysAfter({ first: "1", kept: "2" });
    await rig.edit(secret(), { data: { theirs: btoa("3") } });
    expect(await keysAfter({ kept: "2", second: "4" })).toEqual(["kept", "second", "theirs"]);
    expect(await keysAfter({ kept: "2" })).toEqual(["kept", "theirs"]);
    expect(await keysAfter(undefined)).toEqual(["theirs"]);
  });

  test("an edit to a declared reserved label is drift, and a change to it in the manifest is not", async () => {
    const rig = await member({ type, whenToApply: "IfNotDrifted" });
    const at = (version) => rig.configMap("a", {}, { labels: { [VERSION]: version } });
    const state = async () => [(await rig.get(at())).metadata.labels[VERSION], (await rig.results())[0]];
    await rig.apply([at("1")]);
    await rig.edit(at(), { metadata: { labels: { "kubernetes.io/undeclared": "x" } } });
    await rig.apply([at("2")]);
    expect(await state()).toEqual(["2", "Applied"]);

    await rig.edit(at(), { metadata: { labels: { [VERSION]: "edited" } } });
    expect((await rig.entry()).driftDetails.observedDrifts).toEqual([
      { path: "/metadata/labels/app.kubernetes.io~1version", valueInHub: "2", valueInMember: "edited" },
    ]);
    await rig.apply([at("2"), rig.configMap("b")]);
    expect(await state()).toEqual(["edited", "FoundDrifts"]);
    await rig.apply([at("3")], { serverSideApplyConfig: { force: true } });
    expect(await state()).toEqual(["3", "Applied"]);
  });
});

test("a manifest too large for its annotation undoes an edit, and drops a key when it shrinks", async () => {
  const rig = await member();
  await rig.apply([rig.configMap("a", { mode: "fast", filler: "x".repeat(300_000) })]);
  await rig.edit(rig.configMap("a"), { data: { mode: "edited" } });
  expect((await rig.get(rig.configMap("a"))).data.mode).toBe("fast");
  await rig.apply([rig.configMap("a", { mode: "fast" })]);
  expect(Object.keys((await rig.get(rig.configMap("a"))).data)).toEqual(["mode"]);
});

describe("a Job that is gone", () => {
  test("runs once for each version of its manifest, even if its end was not seen", async () => {
    const rig = await member();
    await rig.apply([job(0, "1")]);
    await rig.remove(job());
    await rig.apply([job(0, "1")], { type: "ReportDiff" });
    expect(await rig.results()).toEqual(["NoDiffFound"]);
    expect(reasons(await rig.apply([job(0, "1")]))).toEqual(["AllManifestsApplied", "WorkNotTrackable"]);
    expect(await rig.get(job())).toBeUndefined();
    await rig.apply([job(0, "2")]);
    expect(await rig.get(job())).toBeDefined();
  });

  test.each([
    ["has no TTL", undefined],
    ["went unfinished, sooner than its TTL allows", 1_000_000_000],
  ])("is created again if it %s", async (_name, ttl) => {
    const rig = await member();
    await rig.apply([job(ttl)]);
    await rig.remove(job());
    expect(await rig.get(job())).toBeDefined();
  });
});
