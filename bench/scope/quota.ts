import { execFileSync } from "node:child_process";
import { serialize } from "node:v8";
import { pathOf } from "#clusters/api.ts";
import { writeCheckpoint } from "#journal/checkpoints.ts";
import { Journal } from "#journal/journal.ts";
import { readSummary } from "#journal/summary.ts";
import { Ingester } from "#runtime/ingest.ts";
import { condition } from "#test/engines/quota/builders.ts";
import { MemoryTable } from "#test/simulation/stand-ins/table.ts";
import { mergePatch } from "#test/support/memory-cluster.ts";
import { bundle } from "../../scripts/bundle.mjs";
import { percentiles, range, report } from "../figures.ts";
import { pendingWorkload, quotaFleet } from "./quota-fleet.ts";
import { rig, SCOPE } from "./rig.ts";

const EVENTS = 30;
const pluralOf = ({ kind }) => `${kind.toLowerCase()}s`;
const pathTo = (object) => pathOf({ ...object, plural: pluralOf(object) }, object.metadata);

/** Answers lists and status writes from memory, at no cost worth counting. */
export function instantCluster(objects) {
  const byPath = new Map(objects.map((object) => [pathTo(object), object]));
  let version = objects.length;
  function store(object) {
    const stored = mergePatch(object, { metadata: { resourceVersion: String(++version) } });
    byPath.set(pathTo(stored), stored);
    return stored;
  }
  async function send({ method, path, body }) {
    const target = byPath.get(path.replace(/\/status$/, ""));
    if (method === "POST") return { status: 201, body };
    if (method === "PATCH") return { status: 200, body: store(mergePatch(target, JSON.parse(JSON.stringify(body)))) };
    const items = objects.filter((object) => path.endsWith(`/${pluralOf(object)}`));
    return { status: 200, body: { metadata: { resourceVersion: String(version) }, items } };
  }
  return { send, store, get: (object) => byPath.get(pathTo(object)) };
}

/** By turns a Workload arrives in a full queue, and one finishes so that the next is admitted. */
function eventOf(index, objects, cluster) {
  const running = objects.filter(({ metadata }) => metadata.name === "running-0");
  const chosen = cluster.get(running[Math.floor((index * running.length) / EVENTS)]);
  if (index % 2)
    return mergePatch(chosen, { status: { conditions: [...chosen.status.conditions, condition("Finished", true)] } });
  const metadata = { uid: crypto.randomUUID(), creationTimestamp: new Date().toISOString(), generation: 1 };
  return mergePatch(pendingWorkload(chosen.metadata.namespace, `new-${index}`, index), { metadata });
}

async function measure(shape) {
  const objects = quotaFleet(shape);
  const cluster = instantCluster(objects);
  const table = new MemoryTable();
  const items = new Map();
  table.onWrite = (item) => items.set(`${item.pk} ${item.sk}`, item);
  const { ports, wake, cluster: record } = rig(table, cluster);
  await wake();
  const journal = new Journal(ports, SCOPE);
  await journal.catchUp();
  await writeCheckpoint(ports, SCOPE, journal.snapshot);

  const watch = (await readSummary(ports.table, SCOPE)).watches.find(({ plural }) => plural === "workloads").id;
  const watching = [...journal.snapshot.watches.keys()];
  const firstPasses = [];
  for (const index of range(EVENTS)) {
    const object = JSON.parse(JSON.stringify(cluster.store(eventOf(index, objects, cluster))));
    await new Ingester(ports).accept(record, { events: [{ watch, type: "MODIFIED", object }], gaps: [], watching });
    firstPasses.push((await wake())[0]);
  }

  const input = serialize([...items.values()].filter((item) => table.get(item)));
  const cold = execFileSync(process.execPath, [await bundle("bench/scope/cold.ts")], { input, encoding: "utf8" });
  return { ...percentiles(firstPasses), ...JSON.parse(cold) };
}

/** A warm pass for one event, and a cold start, each also at a tenth of the size. */
export async function quotaScope(queuesPerCohort, { size = 50_000 }) {
  for (const pending of [size / 10, size]) {
    report({ job: "quota-scope", pending, queuesPerCohort, ...(await measure({ pending, queuesPerCohort })) });
  }
}
