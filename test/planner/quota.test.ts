import { join } from "node:path";
import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import * as build from "#test/engines/quota/builders.ts";
import { ApiServer } from "#test/support/api-server/server.ts";
import { writeFiles } from "#test/support/files.ts";
import { asYaml, planRig, readOnly, told } from "#test/support/planning.ts";
import { tempFolder } from "#test/support/temp.ts";

const { clusterQueue, job } = build;
const PREEMPTING = {
  cohortName: "all",
  preemption: { withinClusterQueue: "LowerPriority", reclaimWithinCohort: "Any" },
};
const urgent = { labels: { "kueue.x-k8s.io/priority-class": "urgent" } };
const main = (spec) => clusterQueue("main", { cpu: 4, ...PREEMPTING, ...spec });

/** `old` runs on 3 of the 4 CPUs. */
async function cluster(...more) {
  const hub = new ApiServer();
  // Discovery also lists the older version, as where a conversion webhook serves it.
  const send = (request) => hub.send({ ...request, path: request.path.replace(/v1beta1$/, "v1beta2") });
  const rig = await planRig([quota], { hub }, { hub: readOnly({ send }) });
  const basics = [build.namespace(), build.flavor(), build.workloadPriorityClass("urgent", 100)];
  await rig.given(basics, main(), build.localQueue("main"), job("old", { cpu: 3 }));
  await rig.hub.patch(job("old"), { status: { active: 1, ready: 1 } }, "status");
  await rig.given(more);
  return { ...rig, server: hub };
}

test.each([
  ["a Job that fits is admitted", [], job("new"), ["1 admit Job/team/new"]],
  ["a Job that does not fit is left waiting", [], job("new", { cpu: 2 }), ["1 wait Job/team/new"]],
  [
    "an urgent Job is admitted once its victim's pods have stopped",
    [],
    job("new", { cpu: 2, ...urgent }),
    ["1 evict Job/team/old", "2 admit Job/team/new"],
  ],
  ["more quota admits who waited", [job("next", { cpu: 2 })], main({ cpu: 5 }), ["1 admit Job/team/next"]],
  [
    "a v1beta1 queue joins its cohort",
    [job("next", { cpu: 2 })],
    { ...clusterQueue("lender", { cpu: 1, cohort: "all" }), apiVersion: "kueue.x-k8s.io/v1beta1" },
    ["1 admit Job/team/next"],
  ],
  ["less quota evicts nobody", [], main({ cpu: 1 }), []],
  [
    "a drain evicts",
    [],
    main({ stopPolicy: "HoldAndDrain" }),
    ["1 evict Job/team/old", "2 wait ClusterQueue/main", "2 wait LocalQueue/team/main"],
  ],
  [
    "a Job that grows is stopped",
    [],
    job("old", { cpu: 3, suspend: undefined, parallelism: 2 }),
    ["1 evict Job/team/old"],
  ],
  [
    "a LimitRange's maximum is the default request",
    [],
    [
      build.limitRange("big", [{ type: "Container", max: { cpu: 2 } }]),
      job("new", { pod: { containers: [{ name: "a" }] } }),
    ],
    ["1 wait Job/team/new"],
  ],
  [
    "the webhook gives a Job the default queue and suspends it",
    [build.localQueue("default", { clusterQueue: "main" })],
    job("new", { queue: null, suspend: undefined }),
    ["1 admit Job/team/new"],
  ],
  [
    "a Workload with no job is assumed to release its quota",
    [build.workload("bare", { cpu: 1 })],
    job("new", { cpu: 4, ...urgent }),
    ["1 evict Job/team/old", "1 evict Workload/team/bare", "2 admit Job/team/new"],
  ],
])("%s", async (_name, before, manifests, effects) => {
  const answer = await (await cluster(before)).plan(manifests);
  expect({ effects: told(answer), complete: answer.complete }).toEqual({ effects, complete: true });
});

test("it shows the rows before and after, names the preemptor, and changes nothing", async () => {
  const rig = await cluster();
  const { revision } = rig.server.etcd;
  rig.memory.onWrite = () => expect.unreachable();
  const answer = await rig.plan(job("new", { cpu: 2, ...urgent }));

  const states = answer.changes.map(({ before, after }) => [after.kind, after.name, before?.state, after.state]);
  expect(states.filter(([kind]) => kind === "Job" || kind === "Workload")).toEqual([
    ["Job", "new", undefined, "Running"],
    ["Job", "old", "Running", "Pending"],
  ]);
  const { before, after } = answer.changes.find((change) => change.after.kind === "ClusterQueue");
  expect([before, after].map(({ gauges }) => gauges[0].used.text)).toEqual(["3", "2"]);
  expect(answer.effects[0].reason).toContain("Job/team/new");
  expect(answer.assumptions).toContain("The pods of an evicted job stop.");
  expect([rig.server.etcd.revision, rig.requests.filter(({ method }) => method !== "GET")]).toEqual([revision, []]);
  expect(await rig.plan(job("new", { cpu: 2, ...urgent }))).toMatchObject({ effects: answer.effects });
});

test("what an observing scope would do anyway is no effect", async () => {
  const rig = await cluster();
  await rig.setMode("observe");
  await rig.given(job("due"));
  const answer = await rig.plan([main({ cpu: 6 }), job("new", { cpu: 2 })]);
  expect(told(answer)).toEqual(["1 admit Job/team/new"]);
  expect(answer.assumptions[0]).toContain("observe mode");
});

test("where the cluster is behind the snapshot, as after a restore, the plan follows the cluster", async () => {
  const rig = await cluster();
  const restore = rig.server.etcd.backUp();
  await rig.hub.patch(rig.server.etcd.all("Workload")[0], { metadata: { labels: { lost: "yes" } } });
  await rig.converge();
  restore();
  const plan = await rig.plan(job("new", { cpu: 2, ...urgent }));
  expect(told(plan)).toEqual(["1 evict Job/team/old", "2 admit Job/team/new"]);
});

test("the plan says that it cannot simulate a queue's admission check", async () => {
  const rig = await cluster(build.admissionCheck("budget"));
  const answer = await rig.plan([main({ checks: ["budget"] }), job("new")]);
  expect(told(answer)).toContain("1 wait Job/team/new");
  expect(answer.unforeseen.join()).toContain("AdmissionCheck budget");
});

test("an edit removes what the last apply set, and keeps what it did not", async () => {
  const lender = clusterQueue("lender", { cpu: 4, cohortName: "all" });
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(lender) };
  const rig = await cluster({ ...lender, metadata: { name: "lender", annotations } });
  const big = job("new", { cpu: 4 });
  expect(told(await rig.plan([clusterQueue("lender", { cpu: 4 }), big]))).toEqual(["1 wait Job/team/new"]);

  const answer = await rig.plan([clusterQueue("main", { cpu: 4 }), big]);
  expect(told(answer)).toEqual(["1 admit Job/team/new"]);
  expect(answer.unforeseen.join()).toContain("keeps what the manifest leaves out: spec.cohortName");
});

test("each manifest has kubectl's outcome, and a refusal its cause", async () => {
  const rig = await cluster();
  const cases = [
    [build.flavor(), "unchanged"],
    [{ apiVersion: "v1", kind: "Secret", metadata: { name: "a" }, stringData: { a: "canary" } }, "unread"],
    [{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "a" } }, "unread", "does not serve Widget"],
    [{ ...job("a"), apiVersion: "batch/v2" }, "refused", "but Job in batch/v1"],
    [job("b", { namespace: "nowhere" }), "refused", "namespace nowhere does not exist"],
    [job("c", { queue: "Not A Name" }), "refused", "queue-name"],
    [job("d", { cpu: "lots", pod: { initContainers: [{ env: [{ name: "A", value: "canary" }] }] } }), "refused", "cpu"],
    [job("old", { pod: { containers: [{ name: "main", image: "other" }] } }), "refused", "spec.template"],
    [clusterQueue("a", { cohort: "all" }), "refused", "spec.cohort: Forbidden: unknown field"],
    [clusterQueue("b", { stopPolicy: "Pause" }), "refused", 'Unsupported value: "Pause"'],
    [clusterQueue("c", { cpu: { nominalQuota: 1, lendingLimit: 2 }, cohortName: "all" }), "refused", "lendingLimit"],
    [job("e", { namespace: "fresh" }), "created"],
    [build.namespace("fresh"), "created"],
  ];
  const answer = await rig.plan(cases.map(([manifest]) => manifest));
  expect(answer.manifests.map(({ outcome, message = "" }) => [outcome, message])).toEqual(
    cases.map(([, outcome, cause = ""]) => [outcome, expect.stringContaining(cause)]),
  );
  expect(answer.unforeseen.join()).toContain("kind Secret, Widget");
  expect(JSON.stringify([answer.text, rig.logs, rig.requests])).not.toMatch(/canary|secrets/);
});

test("a confined viewer plans only their own objects, and sees a count of the others'", async () => {
  const rig = await cluster(
    build.namespace("rival"),
    build.localQueue("main", { namespace: "rival" }),
    job("hush", { namespace: "rival" }),
  );
  const plan = (manifests) => rig.plan(manifests, { token: "confined" });
  const answer = await plan(job("new", { cpu: 4, ...urgent }));
  expect(answer).toMatchObject({ totals: { evict: 2, admit: 1 }, hidden: { evict: 1 } });
  expect(answer.text).not.toMatch(/rival|hush/);

  const others = [
    job("new", { namespace: "rival" }),
    main(),
    build.namespace(),
    { ...main(), metadata: { name: "main", namespace: "team" } },
  ];
  for (const manifest of others) expect((await plan(manifest)).status).toBe(403);
  expect((await rig.plan(job("new"), { token: "" })).status).toBe(401);
});

test("a plan that runs out of time says so", async () => {
  const rig = await cluster();
  const { now } = rig.clock;
  let asked = 0;
  rig.clock.now = () => now() + (rig.requests.length > 0 ? ++asked * 5000 : 0);
  const answer = await rig.plan(job("new", { cpu: 2, ...urgent }));
  expect(answer).toMatchObject({
    complete: false,
    unforeseen: expect.arrayContaining([expect.stringContaining("out of time")]),
  });
});

test("the command prints each format, and exits as its flags ask", async () => {
  const rig = await cluster();
  const hostile = { ...job("x"), metadata: { name: "a```\u001b[2J<b>", namespace: "nowhere" } };
  const folder = await writeFiles(await tempFolder(), {
    "evicts/a.yaml": asYaml(job("new", { cpu: 2, ...urgent })),
    "evicts/._a.yaml": "\0",
    "evicts/notes.txt": "not a manifest",
    "same.json": JSON.stringify(build.flavor()),
    "refused.yaml": asYaml(hostile),
  });
  const run = (path, ...flags) => rig.run(["plan", "-f", join(folder, path), ...flags]);
  const [table, gated, same, refused] = await Promise.all([
    run("evicts", "--fail-on", "delete"),
    run("evicts", "-f", join(folder, "same.json"), "--fail-on", "evict,delete", "-o", "json"),
    run("same.json", "--exit-code"),
    run("refused.yaml", "-o", "markdown"),
  ]);
  expect([table, gated, same, refused].map(({ code }) => code)).toEqual([0, 1, 0, 1]);
  expect(table.stdout).toMatch(/^1 +evict +Job\/team\/old .*Plan: 1 to admit, 1 to evict\.$/ms);
  expect(JSON.parse(gated.stdout).manifests).toHaveLength(2);
  expect(refused.stdout).toMatch(/^````text\n.*\n.*a``` \[2J<b> would be refused.*\n````$/m);
});

test("says where an admission and its eviction depend on which manifest arrives first", async () => {
  const rig = await cluster(job("next", { cpu: 2 }));
  const answer = await rig.plan([job("new", { cpu: 5, ...urgent }), main({ cpu: 5 })]);
  expect(told(answer)).toContain("1 admit Job/team/next");
  expect(answer.unforeseen).toContainEqual(expect.stringContaining("Job/team/next is admitted and then evicted"));
});
