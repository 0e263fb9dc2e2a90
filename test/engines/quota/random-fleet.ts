import fc from "fast-check";
import { cohort, flavor, queue, resourceGroup, workload } from "./builders.ts";

const FLAVORS = ["one", "two"];
const RESOURCES = ["cpu", "gpu"];

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const list = (arbitrary, minLength, maxLength) => fc.array(arbitrary, { minLength, maxLength, size: "max" });
const byName = (names, arbitrary) => fc.record(Object.fromEntries(names.map((name) => [name, arbitrary])));

const quota = fc.record({ nominalQuota: fc.nat(6), borrowingLimit: maybe(fc.nat(6)), lendingLimit: maybe(fc.nat(6)) });
const quotas = byName(FLAVORS, byName(RESOURCES, quota));
const fairSharing = fc.record({ weight: fc.constantFrom("1", "1", "2", "500m", "0") });
const searchPolicy = fc.constantFrom("MayStopSearch", "TryNextFlavor");

const preemption = fc
  .record({
    withinClusterQueue: fc.constantFrom("Never", "LowerPriority", "LowerOrNewerEqualPriority"),
    reclaimWithinCohort: fc.constantFrom("Never", "LowerPriority", "Any"),
    borrowWithinCohort: maybe(
      fc.record({ policy: fc.constant("LowerPriority"), maxPriorityThreshold: maybe(fc.nat(2)) }),
    ),
  })
  .filter(({ reclaimWithinCohort, borrowWithinCohort }) => reclaimWithinCohort !== "Never" || !borrowWithinCohort);

const queueSpec = fc.record({
  home: fc.nat(9),
  quotas,
  fairSharing,
  preemption,
  queueingStrategy: fc.constantFrom("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"),
  flavorFungibility: fc.record({ whenCanBorrow: searchPolicy, whenCanPreempt: searchPolicy }),
});

const workloadSpec = fc.record({
  home: fc.nat(9),
  priority: fc.nat(3),
  count: fc.integer({ min: 1, max: 3 }),
  minCount: fc.constantFrom(undefined, undefined, 1),
  requests: fc.record({ cpu: fc.integer({ min: 1, max: 3 }), gpu: fc.nat(2) }),
});

/** Random quota trees, and two waves of Workloads for them. */
export const fleets = fc
  .record({
    cohorts: list(fc.record({ home: fc.nat(9), quotas: maybe(quotas), fairSharing }), 1, 3),
    queues: list(queueSpec, 1, 5),
    waves: list(list(workloadSpec, 1, 14), 2, 2),
    settings: fc.constantFrom({}, { fairSharing: {} }),
  })
  .map(({ cohorts, queues, waves, settings }) => ({
    settings,
    objects: [
      FLAVORS.map((name) => flavor(name, { nodeLabels: { flavor: name } })),
      cohorts.map(({ home, quotas, fairSharing }, n) =>
        cohort(`c${n}`, {
          parentName: n > 0 ? `c${home % n}` : undefined,
          resourceGroups: quotas && [resourceGroup(quotas)],
          fairSharing,
        }),
      ),
      queues.map(({ home, quotas, ...spec }, n) =>
        queue(`q${n}`, {
          ...spec,
          cohortName: home < 9 ? `c${home % cohorts.length}` : undefined,
          resourceGroups: [resourceGroup(quotas)],
        }),
      ),
    ],
    waves: waves.map((specs, wave) =>
      specs.map(({ home, ...spec }, n) =>
        workload(`w${wave}-${n}`, { ...spec, queueName: `q${home % queues.length}` }),
      ),
    ),
  }));

/** The Workload at its full size, once for each flavor. */
export function pinned({
  metadata,
  spec: {
    podSets: [{ count, template }],
    ...spec
  },
}) {
  const { requests } = template.spec.containers[0].resources;
  return FLAVORS.map((name) =>
    workload(metadata.name, { ...spec, count, requests, pod: { nodeSelector: { flavor: name } } }),
  );
}

/**
 * The limits that the Workloads pass, worked out apart from the engine: each node offers its parent what it may
 * lend and draws what it cannot cover from what it keeps. Nobody may draw more than the offer plus its borrowing limit.
 */
export function limitsPassed(world, workloads = world.all("Workload"), nonBorrower = "") {
  const nodes = [...world.all("Cohort"), ...world.all("ClusterQueue")];
  const parentOf = ({ spec }) => spec.parentName ?? spec.cohortName;
  const passed = [];

  const visit = (node, flavorName, resource) => {
    const { name } = node.metadata;
    const quotas = node.spec.resourceGroups?.[0].flavors.find((one) => one.name === flavorName).resources;
    const {
      nominalQuota = 0,
      borrowingLimit = Infinity,
      lendingLimit = Infinity,
    } = quotas?.find((one) => one.name === resource) ?? {};
    const children = nodes
      .filter((child) => parentOf(child) === name)
      .map((child) => visit(child, flavorName, resource));
    const charges = workloads
      .flatMap(({ status }) => (status?.admission?.clusterQueue === name ? status.admission.podSetAssignments : []))
      .map(({ flavors, resourceUsage }) => (flavors[resource] === flavorName ? Number(resourceUsage[resource]) : 0));
    const has = sum([nominalQuota, ...children.map(({ offers }) => offers)]);
    const uses = sum([...charges, ...children.map(({ draws }) => draws)]);
    if (uses > has + (parentOf(node) && name !== nonBorrower ? borrowingLimit : 0))
      passed.push(`${name} ${flavorName} ${resource}`);
    const offers = Math.min(has, lendingLimit);
    return { offers, draws: Math.max(0, uses - (has - offers)) };
  };

  for (const root of nodes.filter((node) => !parentOf(node))) {
    for (const flavorName of FLAVORS) for (const resource of RESOURCES) visit(root, flavorName, resource);
  }
  return passed;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
