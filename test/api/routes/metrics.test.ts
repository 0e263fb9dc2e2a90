import { expect, test } from "vitest";
import { writeCheckpoint } from "#journal/checkpoints.ts";
import { entryKey } from "#journal/entries.ts";
import { outcome } from "#test/api/builders.ts";
import { queue, workload } from "#test/engines/quota/builders.ts";
import { unsettled } from "#test/engines/quota/world.ts";
import { testApi } from "#test/support/api.ts";

const SCOPE = "quota/hub";
const KINDS = ["Namespace", "ResourceFlavor", "ClusterQueue", "LocalQueue", "Workload"];
const QUEUE = 'cluster="hub",cluster_queue="main"';

test("counts admissions and evictions once, from what the cluster shows, and keeps them over a cold start", async () => {
  const api = await testApi({ mode: "observe" });
  const world = unsettled([queue("main", { cpu: "2500m", preemption: { withinClusterQueue: "LowerPriority" } })]);
  const show = () =>
    api.show(
      SCOPE,
      KINDS.flatMap((kind) => world.all(kind)),
    );
  const createdAgo = (seconds) => ({ creationTimestamp: new Date(world.now - seconds * 1000).toISOString() });
  world.add(workload("low", { cpu: 2, metadata: createdAgo(4) })).settle();
  await show();
  await show();
  world.add(workload("high", { cpu: 2, priority: 9, metadata: createdAgo(30) })).settle();
  await show();
  world.release("low").settle();
  await show();
  await api.append(SCOPE, outcome("team/a", "Try", { status: 409, failure: "Conflict" }));

  const { journal } = await api.journalOf(SCOPE);
  await writeCheckpoint(api, SCOPE, journal.snapshot);
  for (let seq = 1; seq < journal.snapshot.seq; seq++) await api.table.delete(entryKey(SCOPE, seq));

  const { text } = await (await api.instance()).ask("/metrics", { token: "viewer" });
  const resource = `${QUEUE},cohort="",flavor="standard",resource="cpu"`;
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      "# TYPE kueue_admission_wait_time_seconds histogram",
      `kueue_admitted_workloads_total{${QUEUE},priority_class=""} 2`,
      `kueue_evicted_workloads_total{${QUEUE},priority_class="",reason="Preempted",underlying_cause=""} 1`,
      `kueue_admission_wait_time_seconds_bucket{${QUEUE},priority_class="",le="2.5"} 0`,
      `kueue_admission_wait_time_seconds_bucket{${QUEUE},priority_class="",le="5"} 1`,
      `kueue_admission_wait_time_seconds_bucket{${QUEUE},priority_class="",le="+Inf"} 2`,
      `kueue_admission_wait_time_seconds_sum{${QUEUE},priority_class=""} 34`,
      `kueue_admission_wait_time_seconds_count{${QUEUE},priority_class=""} 2`,
      `kueue_pending_workloads{${QUEUE},status="active"} 0`,
      `kueue_pending_workloads{${QUEUE},status="inadmissible"} 1`,
      `kueue_admitted_active_workloads{${QUEUE}} 1`,
      `kueue_cluster_queue_status{${QUEUE},status="active"} 1`,
      `kueue_cluster_queue_status{${QUEUE},status="pending"} 0`,
      `kueue_cluster_queue_nominal_quota{${resource}} 2.5`,
      `kueue_cluster_queue_resource_usage{${resource}} 2`,
      'tender_failed_writes_total{cluster="hub",engine="quota",code="409"} 1',
      'tender_open_claims{cluster="hub",engine="quota"} 0',
      'tender_mode{cluster="hub",engine="quota",mode="observe"} 1',
    ]),
  );
});

test("a user's text stays inside its label", async () => {
  const { ask, show } = await testApi();
  const world = unsettled([queue("main", { cpu: 1, cohortName: 'a"} 1\nup{b="\\' })]);
  await show(SCOPE, world.all("ClusterQueue"));
  expect((await ask("/metrics")).text).toContain(String.raw`cohort="a\"} 1\nup{b=\"\\",flavor`);
});
