import { setTimeout as sleep } from "node:timers/promises";
import { percentiles, range } from "../figures.ts";
import { each, holds, until } from "./driver.ts";

const apiVersion = "placement.kubernetes-fleet.io/v1beta1";
const NAMESPACE = "fleet-member-m1";
const WORKS = `/apis/${apiVersion}/namespaces/${NAMESPACE}/works`;
const MAPS_PER_WORK = 9;

function workOf(index) {
  const name = `app${index}`;
  const maps = range(MAPS_PER_WORK).map((number) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `c${number}`, namespace: name },
    data: { key: "wanted" },
  }));
  const manifests = [...maps, { apiVersion: "v1", kind: "Namespace", metadata: { name } }];
  return { apiVersion, kind: "Work", metadata: { name }, spec: { workload: { manifests } } };
}

async function floor({ member, size }) {
  const manifests = range(size).flatMap((index) => workOf(index).spec.workload.manifests);
  const ofKind = (wanted) => manifests.filter(({ kind }) => kind === wanted);
  const createMap = (map) => member.call("POST", `/api/v1/namespaces/${map.metadata.namespace}/configmaps`, map);
  return member.timed(async () => {
    await each(ofKind("Namespace"), ({ metadata }) => member.createNamespace(metadata.name));
    await each(ofKind("ConfigMap"), createMap);
  });
}

async function apply({ hub, member, size }) {
  await hub.createNamespace(NAMESPACE);
  const available = new Set();
  hub.watch(WORKS, (object) => holds(object, "Available") && available.add(object.metadata.name));
  const hubWritesBefore = await hub.controllerWrites();
  const hubCpuBefore = await hub.serverCpuSeconds();
  const create = () => each(range(size), (index) => hub.call("POST", WORKS, workOf(index)));
  const result = await member.timed(create, () => available.size === size);
  const hubCpuSeconds = (await hub.serverCpuSeconds()) - hubCpuBefore;
  const applied = (await member.call("GET", "/api/v1/configmaps")).items.filter(({ data }) => data?.key === "wanted");
  if (applied.length !== size * MAPS_PER_WORK) throw new Error(`Only ${applied.length} ConfigMaps were applied.`);
  return { ...result, hubWrites: (await hub.controllerWrites()) - hubWritesBefore, hubCpuSeconds };
}

/** The Works are left to age first, since a controller that polls grows slower with it. */
async function drift({ hub, member }) {
  const size = 10;
  await apply({ hub, member, size });
  const repairedAt = new Map();
  member.watch("/api/v1/configmaps", ({ metadata: { labels, namespace }, data }) => {
    if (labels?.edited && data.key === "wanted" && !repairedAt.has(namespace))
      repairedAt.set(namespace, performance.now());
  });
  await sleep(30_000);
  const edit = { metadata: { labels: { edited: "yes" } }, data: { key: "edited" } };
  const samples = range(size).map(async (index) => {
    await sleep(index * 500);
    const began = performance.now();
    await member.call("PATCH", `/api/v1/namespaces/app${index}/configmaps/c0`, edit);
    await until(() => repairedAt.has(`app${index}`));
    return repairedAt.get(`app${index}`) - began;
  });
  return percentiles(await Promise.all(samples));
}

export const work = { size: 100, hasMember: true, floor, jobs: { "work-apply": apply, "work-drift": drift } };
