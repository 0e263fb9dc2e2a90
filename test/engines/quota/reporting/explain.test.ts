import { describe, expect, test } from "vitest";
import * as build from "#test/engines/quota/builders.ts";
import { converge, converged } from "#test/engines/quota/jobs/converge.ts";
import { settled, unsettled } from "#test/engines/quota/world.ts";

const { admissionCheck, clusterQueue, flavor, holder, job, localQueue, namespace, queue, resourceGroup, workload } =
  build;
const main = (spec = {}) => queue("main", { cpu: 4, ...spec });
const told = ({ message, lines, remedies }) =>
  [message, ...lines, ...remedies.map((remedy) => `- ${remedy}`)].join("\n");
const PREEMPTING = { preemption: { withinClusterQueue: "LowerPriority" } };

test("says the place, the shortfall, the holders and what would admit it", () => {
  const objects = [
    main(PREEMPTING),
    build.workloadPriorityClass("high", 100),
    holder("big", { cpu: 2 }),
    holder("small"),
  ];
  const explanation = settled([objects, workload("w", { count: 3 })]).explain("w");
  expect(told(explanation)).toBe(`It is number 1 of 1 in the line of ClusterQueue main.
It needs 3 cpu in flavor standard, with 1 free: 2 short.
The cpu in flavor standard is held by Workload/team/big (2) and Workload/team/small (1).
- Ask for 1 pod instead of 3.
- Stop, or wait for the end of, Workload/team/big.
- Raise its priority from 0 to 100, with WorkloadPriorityClass high. That preempts 1 other.
- Raise the nominalQuota of ClusterQueue main: cpu in flavor standard from 4 to 6.`);
  expect(explanation.related.map(({ name }) => name)).toEqual(["main", "big", "small"]);
});

const full = holder("h", { cpu: 4 });
const neighbour = (cpu) => clusterQueue("other", { cpu, cohortName: "all" });
const twoFlavors = { resourceGroups: [resourceGroup({ spot: { cpu: 9 }, standard: { cpu: 1 } })] };
const spot = flavor("spot", { nodeTaints: [{ key: "spot", effect: "NoSchedule" }] });
const gated = { annotations: { "kueue.x-k8s.io/admission-gated-by": "example.com/budget" } };
const backedOff = { requeueState: { count: 1, requeueAt: "2026-01-01T00:10:00Z" } };

test.each([
  [
    "more than the queue can ever have",
    [main()],
    { cpu: 6 },
    ["can never have more than 4: 2 short", "- Ask for 4 cpu instead of 6 for each pod."],
  ],
  [
    "a resource with no quota",
    [main()],
    { requests: { gpu: 1 } },
    ["It asks for gpu, for which ClusterQueue main has no quota."],
  ],
  [
    "a taint",
    [spot, queue("main", twoFlavors)],
    { cpu: 2 },
    ["untolerated taint spot:NoSchedule in flavor spot", "2 cpu in flavor standard"],
  ],
  [
    "a borrowing limit",
    [main({ cohortName: "all", cpu: { nominalQuota: 4, borrowingLimit: 1 } }), neighbour(9), full],
    { cpu: 3 },
    ["may borrow only 1", "borrowingLimit of ClusterQueue main: cpu in flavor standard from 1 to 3."],
  ],
  [
    "a neighbour's lending limit",
    [main({ cohortName: "all" }), neighbour({ nominalQuota: 9, lendingLimit: 0 }), full],
    { cpu: 3 },
    ["lendingLimit of ClusterQueue other: cpu in flavor standard from 0 to 3."],
  ],
  [
    "a borrower",
    [main({ cohortName: "all" }), neighbour(0), holder("b", { cpu: 4, clusterQueue: "other" })],
    {},
    [
      "(4, borrowing in ClusterQueue other)",
      "- Set preemption.reclaimWithinCohort to Any in ClusterQueue main. That preempts 1 other.",
    ],
  ],
  [
    "one ahead that would take the quota",
    [main(), full, workload("ahead", { cpu: 2 })],
    { cpu: 2 },
    ["number 2 of 2", "from 4 to 8."],
  ],
  [
    "the head of a StrictFIFO queue",
    [main({ queueingStrategy: "StrictFIFO" }), workload("head", { cpu: 5 })],
    {},
    ["nothing passes Workload/team/head", "end of, Workload/team/head.", "- Set queueingStrategy to BestEffortFIFO"],
  ],
  [
    "a full queue beside an empty one",
    [main(), full, queue("spare", { cpu: 1 })],
    {},
    ["- Send it to LocalQueue spare."],
  ],
  [
    "its victims",
    [main(PREEMPTING), full],
    { priority: 1 },
    ["It has preempted Workload/team/h", "It needs no change"],
  ],
  [
    "a mistyped queue",
    [main()],
    { queueName: "mian" },
    ["LocalQueue mian doesn't exist.", "Did you mean main?", "- Send it to LocalQueue main."],
  ],
  [
    "a missing ClusterQueue",
    [localQueue("main")],
    {},
    ["ClusterQueue main doesn't exist.", "LocalQueue main points to it."],
  ],
  [
    "a stopped queue",
    [main({ stopPolicy: "Hold" })],
    {},
    ["is stopped", /- Set stopPolicy to None in ClusterQueue main\.$/],
  ],
  [
    "a stopped queue that is full too",
    [main({ stopPolicy: "Hold" }), full],
    {},
    ["main. It would then still wait for quota."],
  ],
  ["a missing flavor", [queue("main", twoFlavors)], {}, [/- Create ResourceFlavor spot\.$/]],
  ["a namespace selector", [main({ namespaceSelector: { matchLabels: { a: "b" } } })], {}, [/match namespace team\.$/]],
  ["being switched off", [main()], { active: false }, [/- Set spec.active to true in Workload\/team\/w\.$/]],
  ["a gate", [main()], { metadata: gated }, ["gated by: example.com/budget", /- Remove the annotation \S+$/]],
  ["a backoff", [main()], { status: backedOff }, [/- Wait until 2026-01-01T00:10:00Z\.$/]],
  [
    "an admission check",
    [admissionCheck("budget"), main({ checks: ["budget"] })],
    {},
    ["It holds 1 cpu", "AdmissionCheck budget has been Pending for 0s."],
  ],
])("a wait for %s", (_name, objects, fields, phrases) => {
  const text = told(settled([objects, workload("w", fields)]).explain("w"));
  for (const phrase of phrases) expect(text).toMatch(phrase);
});

test("offers no priority where the queue does not preempt", () => {
  expect(told(settled([main(), full, workload("w")]).explain("w"))).not.toMatch("priority");
});

test("an evicted Workload says for whom", () => {
  const world = settled([main(PREEMPTING), full, workload("w", { priority: 1 })]).settleEvictions();
  expect(told(world.advance(300).explain("h"))).toMatch(
    "evicted 5m ago to make room for Workload/team/w, due to prioritization",
  );
});

test("an observer tells what it would do from what is", () => {
  const world = unsettled([main(), workload("first", { cpu: 3 }), workload("w", { cpu: 3 })]);
  expect(told(world.explain("first", { mode: "observe" }))).toMatch(
    "Tender would admit it, but only observes.\nIt fits with 3 cpu",
  );
  expect(told(world.explain("w", { mode: "observe" }))).toMatch("as going first to Workload/team/first (3)");
  expect(world.explain("w", { mode: "observe" }).lines.join()).not.toMatch("held by");
});

test("a confined viewer gets only counts of other people's Workloads", () => {
  const theirs = { namespace: "rival" };
  const objects = [main(PREEMPTING), namespace("rival"), localQueue("main", theirs), holder("mine", { cpu: 2 })];
  const world = settled([
    objects,
    workload("secret", { ...theirs, cpu: 4, priority: 1 }),
    workload("secret-too", { ...theirs, priority: 1 }),
  ]);
  world.release("mine").settle();
  const answers = ["mine", "ClusterQueue/main", "LocalQueue/main"].map((name) =>
    world.explain(name, { sees: ["team"] }),
  );
  expect(told(answers[0])).toMatch("held by 1 Workload in other namespaces");
  expect(JSON.stringify(answers)).not.toMatch(/rival|secret/);
});

test("a queue says what it uses, and who is first", () => {
  expect(
    told(settled([main({ cohortName: "all" }), full, workload("w")]).explain("ClusterQueue/main")),
  ).toBe(`1 admitted, 1 pending.
It belongs to Cohort/all.
It uses 4 of its 4 cpu in flavor standard.
Its quota is held by Workload/team/h.
Next in line is Workload/team/w.
It needs 1 cpu in flavor standard, with 0 free: 1 short.`);
});

describe("a Job", () => {
  test.each([
    [
      "that waits names other Jobs",
      [job("a", { cpu: 3 }), job("j", { cpu: 2 })],
      ["held by Job/team/a (3)", "- Submit it again with 1 cpu instead of 2"],
    ],
    [
      "with no label is in no queue",
      [job("j", { queue: null })],
      ["it has no label kueue.x-k8s.io/queue-name", "will not start it"],
    ],
    [
      "with a missing class has no Workload",
      [job("j", { labels: { "kueue.x-k8s.io/priority-class": "top" } })],
      ["WorkloadPriorityClass top doesn't exist"],
    ],
  ])("%s", async (_name, jobs, phrases) => {
    const world = await converged([]);
    for (const one of jobs) await converge(world.advance(1).add(one));
    for (const phrase of phrases) expect(told(world.explain("Job/j"))).toMatch(phrase);
  });
});

test("knows nothing of other kinds and names", () => {
  const world = settled(main());
  expect(["ConfigMap/team/main", "Job/main", "ClusterQueue/other", "w"].map((name) => world.explain(name))).toEqual(
    Array(4).fill(undefined),
  );
});

test("offers no remedy that holds only without the tail of a long line", () => {
  const many = (length, queueName) => Array.from({ length }, (_, n) => workload(`${queueName}-${n}`, { queueName }));
  const queues = [main({ cohortName: "all", cpu: 0 }), queue("other", { cohortName: "all", cpu: 55 })];
  const waiting = [many(60, "other"), many(29, "main"), workload("w")];
  // The queues take turns, so there would be room if the other had only 20.
  const world = settled([queues, holder("h", { queueName: "other", cpu: 55 }), waiting]);
  expect(told(world.explain("w"))).not.toMatch("end of, Workload/team/h.");
  expect(world.finish("h").settle().having("Admitted")).not.toContain("w");
});
