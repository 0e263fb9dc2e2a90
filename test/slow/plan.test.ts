import { execFile } from "node:child_process";
import { promisify } from "node:util";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addons } from "#engines/addons/index.ts";
import { quota } from "#engines/quota/index.ts";
import { work } from "#engines/work/index.ts";
import { CURRENT_CRDS } from "#infra/local/sandbox/crds/index.ts";
import { INSTALLATIONS, playAgents } from "#infra/local/sandbox/fleet.ts";
import { isTrue } from "#kube/conditions.ts";
import { describeObject } from "#kube/object.ts";
import * as fleet from "#test/engines/addons/builders.ts";
import * as build from "#test/engines/quota/builders.ts";
import { asYaml, planRig, readOnly, workOf } from "#test/support/planning.ts";
import { intercept } from "#test/support/rig.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { configMap, workload } from "#test/support/sync/namespaces.ts";

const SEED = Number(process.env.TENDER_TEST_SEED ?? 7);
const JOBS = { apiVersion: "batch/v1", kind: "Job" };

let sandbox;
beforeAll(async () => void (sandbox = await testSandbox({ crds: CURRENT_CRDS, controllers: [] })));
afterAll(() => sandbox?.stop());

const draw = (change, count) => fc.sample(change, { seed: SEED, numRuns: count, unbiased: true });

/** With the real kubectl, where the sandbox has one. */
async function apply(manifests) {
  if (!sandbox.kubectl) {
    for (const manifest of manifests.flat()) await kube(sandbox.api).apply(manifest);
    return;
  }
  const flags = ["--kubeconfig", sandbox.kubeconfig, "--cache-dir", `${sandbox.dir}/cache`];
  const applying = promisify(execFile)(sandbox.kubectl, [...flags, "apply", "--validate=false", "-f", "-"]);
  applying.child.stdin.end(asYaml(manifests));
  await applying;
}

/**
 * Plans each change with credentials that only read, applies it, and compares. `seen` turns one of the engine's
 * requests into an effect, and `respond` plays the rest of the world and answers whether it did anything.
 */
async function comparing(engine, { seen, respond = async () => false }) {
  const real = intercept(sandbox.api, async (request, send) => {
    const reply = await send();
    if (reply.status < 300 && !request.query?.dryRun) happened.push(...[seen(request, reply.body) ?? []].flat());
    return reply;
  });
  const happened = [];
  const reader = readOnly(sandbox.api);
  const rig = await planRig([engine], { hub: real, ...(engine === work && { m1: real }) }, { hub: reader, m1: reader });
  const counts = {};

  async function carryOut(manifests) {
    happened.length = 0;
    await apply(manifests);
    do await rig.converge();
    while (await respond(rig));
  }

  async function check(manifests) {
    const plan = await rig.plan(manifests, { token: "operator" });
    const before = (await rig.ask("/v1/status")).items;
    await carryOut(manifests);
    const effects = plan.effects.filter(({ type }) => type !== "wait" && type !== "fail");
    const planned = effects.map((effect) => `${effect.type} ${describeObject(effect, effect)}`);
    const context = `seed ${SEED}, after\n${asYaml(manifests)}`;
    const rows = standings((await rig.ask("/v1/status")).items);
    expect({
      context,
      complete: plan.complete,
      effects: new Set(planned),
      rows: standings(foretold(before, plan)),
    }).toEqual({ context, complete: true, effects: new Set(happened), rows });
    for (const { type } of effects) counts[type] = (counts[type] ?? 0) + 1;
    return { planned, happened };
  }
  return { ...rig, hub: kube(sandbox.api), carryOut, check, counts };
}

function foretold(rows, { changes }) {
  const changed = new Set(changes.flatMap(({ before }) => (before ? describeObject(before, before) : [])));
  return [
    ...rows.filter((row) => !changed.has(describeObject(row, row))),
    ...changes.flatMap(({ after }) => after ?? []),
  ];
}

/** A Job's row speaks for its Workload. */
function standings(rows) {
  const shown = rows.filter(({ kind }) => kind !== "Workload");
  const standing = ({ state, position, gauges, parts }) => ({
    state,
    position,
    gauges,
    parts: parts?.map((part) => part.state),
  });
  return Object.fromEntries(shown.map((row) => [describeObject(row, row), standing(row)]));
}

test("random Jobs and quota edits admit and evict whom their plans said", async () => {
  const states = new Map();
  const rig = await comparing(quota, {
    seen(_request, { kind, metadata, status }) {
      if (kind !== "Workload") return [];
      const job = `Job/team/${metadata.ownerReferences[0].name}`;
      const state = isTrue(status?.conditions, "Evicted") ? "evict" : isTrue(status?.conditions, "Admitted") && "admit";
      if (!state || states.get(job) === state) return [];
      states.set(job, state);
      return `${state} ${job}`;
    },
    async respond() {
      const podsOf = ({ spec }) => (spec.suspend ? 0 : 1);
      const due = (await rig.hub.list(JOBS)).filter((job) => (job.status.active ?? 0) !== podsOf(job));
      for (const job of due)
        await rig.hub.patch(job, { status: { active: podsOf(job), ready: podsOf(job) } }, "status");
      return due.length > 0;
    },
  });
  const preemption = { withinClusterQueue: "LowerPriority", reclaimWithinCohort: "Any" };
  const queue = ({ name, cpu, isAlone, stopPolicy }) =>
    build.clusterQueue(name, { cpu, preemption, stopPolicy, cohortName: isAlone ? undefined : "all" });
  const name = fc.constantFrom("x", "y");
  const rarely = (value) => fc.constantFrom(value, undefined, undefined, undefined, undefined);
  const change = fc.record({
    job: fc.record({ queue: name, cpu: fc.integer({ min: 1, max: 4 }), rank: fc.nat(9) }),
    edit: fc.option(
      fc.record({
        name,
        cpu: fc.integer({ min: 2, max: 9 }),
        isAlone: rarely(true),
        stopPolicy: rarely("HoldAndDrain"),
      }),
      { freq: 2 },
    ),
  });

  const queues = ["x", "y"].flatMap((name) => [queue({ name, cpu: 4 }), build.localQueue(name)]);
  await rig.carryOut([build.namespace(), build.flavor(), queues]);
  for (const [index, { job, edit }] of draw(change, 18).entries()) {
    // No two share a priority, since a tie goes by the second in which each was created.
    const priority = build.workloadPriorityClass(`p${index}`, job.rank * 100 + index);
    const labels = { "kueue.x-k8s.io/priority-class": priority.metadata.name };
    await rig.check([priority, build.job(`j${index}`, { queue: job.queue, cpu: job.cpu, labels })]);
    // Apart, since the engine would race the creation of the Job's Workload.
    if (edit) await rig.check([queue(edit)]);
  }
  expect(Math.min(rig.counts.admit, rig.counts.evict)).toBeGreaterThan(3);
});

test("random configs, windows and placements update the clusters in the order that their plans said", async () => {
  const versions = new Map();
  const rig = await comparing(addons, {
    seen({ method, path }, { status }) {
      const [, cluster] = /namespaces\/(\w+)\/managedclusteraddons/.exec(path) ?? [];
      const subject = `ManagedClusterAddOn/${cluster}/app`;
      const version = status?.configReferences?.[0].desiredConfig.specHash;
      if (!cluster || (method === "PATCH" && versions.get(cluster) === version)) return [];
      versions.set(cluster, method === "PATCH" ? version : undefined);
      return `${{ POST: "create", PATCH: "update", DELETE: "delete" }[method]} ${subject}`;
    },
    async respond({ ask, clock }) {
      await playAgents(rig.hub);
      const { items } = await ask("/v1/status");
      clock.skip(5000);
      return items.some(({ health }) => health !== "settled");
    },
  });
  const clusters = ["a", "b", "c", "d"].flatMap((name) => [build.namespace(name), fleet.cluster(name)]);
  await rig.given(build.namespace("hub"), clusters, fleet.selecting("left", "abc"), fleet.selecting("right", "bcd"));
  const manifests = ({ version, name, maxConcurrency }) => [
    fleet.addOn({
      defaults: [fleet.HASHED],
      placements: [{ name, configs: [fleet.MAIN], rolloutStrategy: fleet.progressive({ maxConcurrency }) }],
    }),
    // The server adds a default to it, which the hash covers.
    { ...fleet.deploymentConfig(), spec: { customizedVariables: [{ name: "VERSION", value: version }] } },
  ];
  const first = { version: "1", name: "left", maxConcurrency: 1 };
  const change = fc.record({
    version: fc.constantFrom("1", "2", "3"),
    name: fc.constantFrom("left", "right"),
    maxConcurrency: fc.integer({ min: 1, max: 3 }),
  });

  for (const one of [
    first,
    first,
    { ...first, version: "2" },
    ...draw(change, 3),
    { ...first, name: "right" },
    first,
  ]) {
    const { planned, happened } = await rig.check(manifests(one));
    const updates = (effects) => effects.filter((effect) => effect.startsWith("update"));
    // Those of one step go out side by side.
    const inOrder = (effects) => (one.maxConcurrency === 1 ? updates(effects) : new Set(updates(effects)));
    expect(inOrder(planned)).toEqual(inOrder(happened));
  }
  expect(Object.keys(rig.counts).sort()).toEqual(["create", "delete", "update"]);
  expect(await rig.hub.list(INSTALLATIONS)).toHaveLength(3);
});

test("random Works create, update and delete what their plans said", async () => {
  const rig = await comparing(work, {
    seen({ method, path }, { metadata }) {
      const kind = { configmaps: "ConfigMap", deployments: "Deployment" }[/\/shop\/(\w+)/.exec(path)?.[1]];
      const name = method === "POST" ? metadata.name : path.split("/").at(-1);
      return kind && `${{ POST: "create", PATCH: "update", DELETE: "delete" }[method]} ${kind}/shop/${name}`;
    },
  });
  await rig.given(build.namespace("fleet-member-m1"), build.namespace("shop"));
  const size = fc.option(fc.integer({ min: 1, max: 2 }), { freq: 3 });
  for (const [replicas, ...values] of draw(fc.tuple(size, size, size, size), 8)) {
    const objects = [
      ...(replicas ? [workload("Deployment", "web", { replicas })] : []),
      ...values.flatMap((value, index) => (value ? configMap(`c${index}`, { value: String(value) }) : [])),
    ];
    await rig.check([
      workOf(
        "shop",
        objects.map((one) => ({ ...one, metadata: { ...one.metadata, namespace: "shop" } })),
      ),
    ]);
  }
  expect(Object.keys(rig.counts).sort()).toEqual(["create", "delete", "update"]);
});
