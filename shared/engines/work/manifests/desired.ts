import { goJson, goJsonHash } from "#kube/go-json.ts";
import { type Fields, isRecord } from "#kube/json.ts";
import { HASH_ANNOTATION, LAST_APPLIED_ANNOTATION } from "../names.ts";
import type { Content, Live, Owner, Strategy } from "../objects.ts";

/** The API server's limit for the keys and values of an object's annotations together. */
const MAX_ANNOTATION_BYTES = 262_144;

const SET_BY_SERVER = [
  "uid",
  "resourceVersion",
  "generation",
  "selfLink",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
];
const SET_BY_CONTROLLERS = [
  HASH_ANNOTATION,
  LAST_APPLIED_ANNOTATION,
  "kubectl.kubernetes.io/last-applied-configuration",
  "deployment.kubernetes.io/revision",
];
const RESERVED_KEY = /kubernetes\.io\/|k8s\.io\/|kubernetes-fleet\.io\//;
const POD_TEMPLATES = [
  ["spec", "template"],
  ["spec", "jobTemplate", "spec", "template"],
];

/** The manifest without what a cluster added to it, as one that was exported has. */
export function clean(content: Content) {
  const metadata = omit(content.metadata, [...SET_BY_SERVER, "managedFields", "ownerReferences"]);
  const annotations = omit(content.metadata.annotations ?? {}, SET_BY_CONTROLLERS);
  return { ...omit(content, ["status"]), metadata: { ...metadata, annotations } };
}

/** What is hashed and compared. */
export function comparisonForm(object: Content | Live): Fields {
  const unreserved = (map: Fields) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !RESERVED_KEY.test(key)));
  const metadata = {
    ...omit(object.metadata, [...SET_BY_SERVER, "name", "namespace", "generateName"]),
    labels: unreserved(object.metadata.labels ?? {}),
    annotations: unreserved(object.metadata.annotations ?? {}),
    finalizers: [],
    managedFields: [],
    ownerReferences: [],
  };
  const form: Fields = { ...omit(object, ["status"]), metadata };
  return POD_TEMPLATES.reduce((rest, path) => omitAt(rest, [...path, "metadata", "creationTimestamp"]), form);
}

export function hashOf(content: Content): string {
  return goJsonHash(comparisonForm(content));
}

export interface Desired {
  object: Fields & { metadata: Fields & { annotations: Record<string, string> } };
  /** Also where the strategy asks for client-side apply, but the manifest is too large to be kept in an annotation. */
  isServerSide: boolean;
}

export function desire(content: Content, ours: Owner, { type }: Pick<Strategy, "type">): Desired {
  const cleaned = clean(content);
  const stamped = (more?: Record<string, string>) => {
    const annotations = { ...cleaned.metadata.annotations, [HASH_ANNOTATION]: hash, ...more };
    return { ...cleaned, metadata: { ...cleaned.metadata, annotations, ownerReferences: [ours] } };
  };
  const hash = hashOf(content);
  if (type === "ServerSideApply") return { object: stamped(), isServerSide: true };

  const object = stamped({ [LAST_APPLIED_ANNOTATION]: `${goJson(stamped())}\n` });
  const fits = Buffer.byteLength(Object.entries(object.metadata.annotations).flat().join("")) <= MAX_ANNOTATION_BYTES;
  return { object: fits ? object : stamped({ [LAST_APPLIED_ANNOTATION]: "" }), isServerSide: !fits };
}

function omit<Value>(map: Readonly<Record<string, Value>>, keys: readonly string[]): Record<string, Value> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}

function omitAt(map: Fields, [key = "", ...rest]: string[]): Fields {
  if (rest.length === 0) return omit(map, [key]);
  const child = map[key];
  return isRecord(child) ? { ...map, [key]: omitAt(child, rest) } : map;
}
