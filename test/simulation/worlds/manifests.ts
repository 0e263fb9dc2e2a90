import { isRecord } from "#util/json.ts";
import { SECRET } from "../checks/secrecy.ts";
import { nameOf } from "../cluster.ts";

/** The name of objects that stand beside the managed ones, and are not Tender's. */
export const BYSTANDER = "bystander";

const CONTENT = {
  ConfigMap: (value) => ({ apiVersion: "v1", data: { value } }),
  Secret: (value) => ({ apiVersion: "v1", data: { value: `${SECRET}${value.padStart(4, "A")}` } }),
  Deployment(value) {
    const containers = [{ name: "main", image: "pause", env: [{ name: "TOKEN", value: `${SECRET}${value}` }] }];
    return { apiVersion: "apps/v1", spec: { replicas: 1, template: { spec: { containers } } } };
  },
};

export const MANIFEST_KINDS = Object.keys(CONTENT);

/** An object that differs with `value`. Two of the kinds hold a secret. */
export function manifest(kind, metadata, value) {
  return { kind, metadata, ...CONTENT[kind](String(value)) };
}

/** Whether the live value has all that the wanted one asks for. */
function fulfils(live, wanted) {
  if (!isRecord(wanted) && !Array.isArray(wanted)) return live === wanted;
  return Object.entries(wanted).every(([key, value]) => fulfils(live?.[key], value));
}

/** One or two objects of that name, which are sometimes as they were before. */
export function someManifests(random, metadata) {
  const kinds = new Set([random.pick(MANIFEST_KINDS), random.pick(MANIFEST_KINDS)]);
  return [...kinds].map((kind) => manifest(kind, metadata, random.pick([1, random.int(2, 999)])));
}

/** The objects that manifests may have made. */
export function managedIn(cluster, namespace) {
  const objects = MANIFEST_KINDS.flatMap((kind) => cluster.all(kind));
  return objects.filter(({ metadata }) => metadata.namespace === namespace && metadata.name !== BYSTANDER);
}

/** Edits or deletes one of them by hand, of that name if one is given. */
export function tamper(random, cluster, namespace, name) {
  const live = random.pick(managedIn(cluster, namespace).filter(({ metadata }) => !name || metadata.name === name));
  if (!live) return;
  if (random.chance(0.7)) cluster.patch(live, CONTENT[live.kind]("0"));
  else cluster.delete(live);
}

export function unfulfilled(cluster, manifests) {
  const isMet = (one) => fulfils(cluster.etcd.get(one.kind, one.metadata), one);
  return manifests.filter((one) => !isMet(one)).map((one) => `${nameOf(one)} is not as wanted`);
}
