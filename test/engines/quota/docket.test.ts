import fc from "fast-check";
import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { holder, localQueue, namespace, queue, workload } from "./builders.ts";
import { befall, dispose, steps } from "./random-events.ts";
import { fleets } from "./random-fleet.ts";
import { settled, unsettled } from "./world.ts";

const inNamespace = (name, object) => ({ ...object, metadata: { ...object.metadata, namespace: name } });
const team = (name, spec) => {
  const [clusterQueue] = queue(name, spec);
  return [namespace(name), clusterQueue, inNamespace(name, localQueue("main", { clusterQueue: name }))];
};

const waits = fc.constantFrom(
  {},
  { waitForPodsReady: { enable: true, timeout: "2m", blockAdmission: false } },
  { waitForPodsReady: { enable: true, timeout: "2m", blockAdmission: true } },
);

/** Settings of another identity have no docket yet. */
function fromCold(world) {
  return quota.decide({ ...world.view((facts) => facts.toReversed()), settings: { ...world.settings } });
}

test("whatever has happened to a fleet, a decision from its docket equals one from cold", async () => {
  const histories = fc.array(steps, { minLength: 25, maxLength: 25 });
  const property = fc.asyncProperty(fleets, waits, histories, async (fleet, wait, history) => {
    const world = unsettled([fleet.objects, fleet.waves], { ...fleet.settings, ...wait });
    for (const step of history) {
      befall(world, step);
      for (const fate of step.fates) {
        const plan = world.advance(1).plan();
        expect(JSON.stringify(plan)).toBe(JSON.stringify(fromCold(world)));
        await dispose(world, plan, fate);
      }
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 20 });
});

test("a queue at rest keeps its notes while another changes, and is decided on again at its deadline", () => {
  const running = holder("running", { namespace: "a", clusterQueue: "a", maximumExecutionTimeSeconds: 60 });
  const world = settled([team("a", { cpu: 1 }), team("b", { cpu: 1 }), running, workload("next", { namespace: "a" })]);
  const [before] = world.plan().notes;
  expect(
    world
      .add(workload("other", { namespace: "b" }))
      .settle()
      .plan().notes[0],
  ).toBe(before);
  expect(world.advance(61).plan().writes).toMatchObject([{ target: { name: "running" } }]);
});

test.each([
  ["holds quota in", (world, admission) => world.patch("Workload/a/moved", { status: admission })],
  [
    "is claimed for",
    (world, { admission }) => world.claims.set("a/moved", { kind: "admit", admission, admitted: true }),
  ],
])("a Workload that %s a queue which its namespace no longer uses is charged there", (_name, move) => {
  const world = settled([team("a", { cpu: 0 }), team("b", { cpu: 1 }), workload("moved", { namespace: "a" })]);
  move(world, holder("moved", { clusterQueue: "b" }).status);
  const { writes } = world.add(workload("late", { namespace: "b" })).plan();
  expect(writes.filter(({ spends }) => spends?.kind === "admit")).toEqual([]);
});
