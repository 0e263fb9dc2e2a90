import fc from "fast-check";
import { describeObject, objectKey } from "#kube/object.ts";
import { asJson } from "#test/support/api-server/patches.ts";
import {
  cohort,
  condition,
  job,
  limitRange,
  localQueue,
  namespace,
  workload,
  workloadPriorityClass,
} from "./builders.ts";

const K = "kueue.x-k8s.io/";
const STOPS = ["None", "None", "Hold", "HoldAndDrain"];

const pick = (items, n) => items[n % items.length];
const namespaceOfRef = (n) => pick(["team", "team", "other"], n);

/** Does something to one object of a kind, if there is any that suits. */
function on(kind, act, suits = (_object) => true) {
  return (world, n, m) => {
    const object = pick(world.all(kind).filter(suits), n);
    return object && act(world, describeObject(object, object.metadata), m, object);
  };
}

const patch = (kind, patchOf) => on(kind, (world, name, m) => world.patch(name, patchOf(m)));
const remove = (kind) => on(kind, (world, name) => world.delete(name));
const holds = ({ status }) => status?.admission;
const isEvicted = (one) => holds(one) && one.status.conditions.some(({ type }) => type === "Evicted");
const toggle = (set, name) => set.delete(name) || set.add(name);

/** What can happen to a fleet of `random-fleet.ts`. Each takes the world and two small numbers. */
const EVENTS = {
  nothing() {},
  "time passes": (world, n) => world.advance(n * 5),
  "the clock goes back": (world, n) => world.advance(-n),
  "a Workload arrives": (world, n, m) => {
    const spec = { queueName: `q${n % 5}`, cpu: 1 + (m % 3), priority: m % 4, maximumExecutionTimeSeconds: 100 };
    world.add(workload(`late-${n}-${m}`, { namespace: namespaceOfRef(m), ...spec }));
  },
  "a long line forms": (world, n) => {
    world.add(Array.from({ length: 25 }, (_, at) => workload(`many-${n}-${at}`, { queueName: `q${n % 2}`, cpu: 3 })));
  },
  "a Workload finishes": on("Workload", (world, name) => world.finish(name), holds),
  "pods are ready": on("Workload", (world, name) => world.setConditions(name, condition("PodsReady", true)), holds),
  "a victim leaves": on("Workload", (world, name) => world.release(name), isEvicted),
  "a Workload is switched": patch("Workload", (m) => ({ spec: { active: m % 2 === 0 } })),
  "a Workload moves": patch("Workload", (m) => ({ spec: { queueName: `q${m % 5}` } })),
  "a Workload is disowned": patch("Workload", () => ({ metadata: { ownerReferences: null } })),
  "a Workload is garbled": patch("Workload", (m) => ({ spec: { priority: m % 2 ? "high" : 1 } })),
  "a Workload is deleted": remove("Workload"),
  "writes back off": on("Workload", (world, _name, _m, { metadata }) => toggle(world.backingOff, metadata.name)),
  "a start is in doubt": on(
    "Workload",
    (world, _name, m, { metadata, status }) => {
      const spent = { workload: objectKey(metadata), clusterQueue: status.admission.clusterQueue };
      world.starts.set(`team/j${m % 6}`, { ...spent, usage: [["one/cpu", "2000"]] });
    },
    holds,
  ),
  "claims are refused": (world) => [world.claims, world.starts].forEach((claims) => claims.clear()),
  "a Job arrives": (world, n, m) => {
    const labels = pick(
      [{}, {}, { [`${K}prebuilt-workload-name`]: `w0-${m % 3}` }, { [`${K}priority-class`]: "p" }],
      m,
    );
    world.add(job(`j${n % 6}`, { queue: `q${m % 2}`, labels }));
  },
  "a Job changes": patch("Job", (m) =>
    pick([{ spec: { parallelism: 2 } }, { status: { active: m % 2, ready: 1 } }], m),
  ),
  "a Job ends": on("Job", (world, name) => world.setConditions(name, condition("Complete", true))),
  "a Job is deleted": remove("Job"),
  "a LocalQueue is made anew": (world, n, m) =>
    world.add(localQueue(`q${n % 5}`, { namespace: namespaceOfRef(n), clusterQueue: `q${m % 5}` })),
  "a LocalQueue stops": patch("LocalQueue", (m) => ({ spec: { stopPolicy: pick([...STOPS, 7], m) } })),
  "a LocalQueue is deleted": remove("LocalQueue"),
  "a ClusterQueue stops": patch("ClusterQueue", (m) => ({ spec: { stopPolicy: pick([...STOPS, 7], m) } })),
  "a ClusterQueue moves": patch("ClusterQueue", (m) => ({ spec: { cohortName: pick([null, "c0", "c1", "x"], m) } })),
  "a ClusterQueue selects": patch("ClusterQueue", () => ({ spec: { namespaceSelector: { matchLabels: { a: "1" } } } })),
  "a ClusterQueue is deleted": remove("ClusterQueue"),
  "a Cohort moves": patch("Cohort", (m) => ({ spec: { parentName: pick([null, "c0", "c1", 7], m) } })),
  "a Cohort is emptied": (world, n) => world.add(cohort(`c${n % 2}`)),
  "a namespace is labelled": (world, n, m) => world.add(namespace(namespaceOfRef(n), { a: `${m % 2}` })),
  "limits change": (world, n, m) =>
    world.add(limitRange("l", [{ type: "Pod", max: { cpu: 1 + (m % 4) } }], namespaceOfRef(n))),
  "a flavor is tainted": patch("ResourceFlavor", (m) => ({ spec: { nodeTaints: m % 3 ? null : [TAINT] } })),
  "a priority class changes": (world, n) => world.add(workloadPriorityClass("p", n % 4)),
};
const TAINT = { key: "spot", effect: "NoSchedule" };

/** What the runtime makes of a decision. A fleet settles only if it is carried out whole. */
const FATES = {
  async "carried out"(world, { writes, tasks }) {
    // A task that finds the cluster changed gives up.
    await world
      .carryOut(writes)
      .runTasks(tasks)
      .catch(() => {});
  },
  "cut short": (world, { writes }) => world.carryOut(writes.slice(0, 2)),
  claimed(world, { writes }) {
    for (const { resource, target, spends } of writes.filter((write) => write.spends)) {
      (resource.kind === "Job" ? world.starts : world.claims).set(objectKey(target), asJson(spends));
    }
  },
  dropped() {},
};

/** One event, and the fates of the decisions that follow it. */
export const steps = fc.record({
  event: fc.constantFrom(...Object.keys(EVENTS)),
  numbers: fc.tuple(fc.nat(40), fc.nat(40)),
  fates: fc.array(fc.constantFrom("carried out", "carried out", ...Object.keys(FATES)), { minLength: 1, maxLength: 4 }),
});

export const befall = (world, { event, numbers }) => EVENTS[event](world, ...numbers);
export const dispose = (world, decision, fate) => FATES[fate](world, decision);
