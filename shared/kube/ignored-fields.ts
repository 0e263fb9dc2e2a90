import * as z from "zod";
import { unlessThrown } from "#util/errors.ts";
import type { Fields } from "#util/json.ts";
import { type FieldPath, listAt, mapAt, parsePointer, valueAt } from "./field-paths.ts";
import { groupOf } from "./object.ts";

// A manifest's value for an ignored field is used to create the object, and is neither applied nor compared afterwards.

export const IGNORE_FIELDS = "tender.dev/ignore-fields";
const MAX_POINTERS = 100;
const MAX_POINTER_LENGTH = 500;

export const REPLICAS: FieldPath = ["spec", "replicas"];

const INJECTS_CA = [
  "cert-manager.io/inject-ca-from",
  "cert-manager.io/inject-ca-from-secret",
  "cert-manager.io/inject-apiserver-ca",
  "service.beta.openshift.io/inject-cabundle",
];

/** Controllers keep their own state in these, and an exported manifest still has them. */
const CONTROLLERS_ANNOTATIONS = [
  "deployment.kubernetes.io/revision",
  "deprecated.daemonset.template.generation",
  "olm.providedAPIs",
];

/** The fields of a kind that its manifest leaves to another controller. */
type Rule = (manifest: Fields) => FieldPath[];

const webhookBundles: Rule = (manifest) =>
  listAt(manifest, "webhooks").flatMap((webhook, index) =>
    injectedBundle(manifest, mapAt(webhook, "clientConfig"), ["webhooks", String(index), "clientConfig"]),
  );

const RULES = new Map<string, Rule>([
  ["rbac.authorization.k8s.io ClusterRole", ({ aggregationRule }) => (aggregationRule ? [["rules"]] : [])],
  ["admissionregistration.k8s.io MutatingWebhookConfiguration", webhookBundles],
  ["admissionregistration.k8s.io ValidatingWebhookConfiguration", webhookBundles],
  ["apiextensions.k8s.io CustomResourceDefinition", bundleAt("spec", "conversion", "webhook", "clientConfig")],
  ["apiregistration.k8s.io APIService", bundleAt("spec")],
  [" ConfigMap", injectedCertificates],
  [" PersistentVolumeClaim", ifBlank("spec", "volumeName")],
  [" PersistentVolume", ifBlank("spec", "claimRef")],
  [" Service", ifBlank("spec", "clusterIP")],
  ["route.openshift.io Route", (route) => [...ifBlank("spec", "host")(route), ...issuedCertificate(route)]],
]);

/** The fields that a manifest leaves to others, as far as it and the live object tell. An autoscaler is not seen here. */
export function ignoredFields(manifest: Fields, live: Fields): FieldPath[] {
  const rule = RULES.get(`${groupOf(String(manifest.apiVersion))} ${String(manifest.kind)}`);
  const listed = listedFields(manifest);
  return [
    ...(rule?.(manifest) ?? []),
    ...undeclaredReplicas(manifest, live),
    ...queuedSuspension(manifest),
    ...CONTROLLERS_ANNOTATIONS.map((key) => ["metadata", "annotations", key]).filter((path) => has(manifest, path)),
    ...(typeof listed === "string" ? [] : listed),
  ];
}

/** What is wrong with the manifest's annotation, if anything. It quotes no value, since a template may have read a secret. */
export function validateIgnoreFields(manifest: Fields): string | undefined {
  const listed = listedFields(manifest);
  return typeof listed === "string" ? `the annotation ${IGNORE_FIELDS} ${listed}` : undefined;
}

/** The paths that the annotation lists, or what is wrong with it. */
function listedFields(manifest: Fields): FieldPath[] | string {
  const pointers = pointersIn(annotationOf(manifest, IGNORE_FIELDS) ?? "");
  if (!pointers) return 'must be text that lists JSON pointers, such as "/spec/replicas, /data/token", or a JSON array';
  if (pointers.length > MAX_POINTERS || pointers.some(({ length }) => length > MAX_POINTER_LENGTH)) {
    return `is over the limit of ${MAX_POINTERS} pointers of ${MAX_POINTER_LENGTH} characters. Name a field around them`;
  }
  const paths: FieldPath[] = [];
  for (const [index, path] of pointers.map(parsePointer).entries()) {
    const entry = `has an entry, number ${index + 1}, that`;
    if (!path) return `${entry} is no JSON pointer. Write it like /spec/replicas, with ~1 for a / inside a key`;
    if (isIdentity(path)) return `${entry} says which object this is or who owns it. Remove that entry`;
    // A server keeps `stringData` in `data`.
    paths.push(manifest.kind === "Secret" && path[0] === "stringData" ? ["data", ...path.slice(1)] : path);
  }
  return paths;
}

function pointersIn(text: unknown): string[] | undefined {
  if (typeof text !== "string") return undefined;
  // A lone dash is the bullet of a YAML list.
  if (!text.trimStart().startsWith("[")) return text.split(/[\s,]+/).filter((word) => word !== "" && word !== "-");
  return unlessThrown(() => z.array(z.string()).parse(JSON.parse(text)));
}

function isIdentity([field, inner = ""]: FieldPath): boolean {
  if (field === "metadata") return !["labels", "annotations", "finalizers"].includes(inner);
  return field === "apiVersion" || field === "kind";
}

/** Removing the field would scale the workload to 1, its default. */
function undeclaredReplicas(manifest: Fields, live: Fields): FieldPath[] {
  const [declared, current] = [valueAt(manifest, ...REPLICAS) ?? undefined, valueAt(live, ...REPLICAS)];
  return declared === undefined && typeof current === "number" && current !== 1 ? [REPLICAS] : [];
}

/** A queue starts and stops its jobs through these fields. */
function queuedSuspension(manifest: Fields): FieldPath[] {
  // A CronJob's own `suspend` stops its schedule, and stays its author's.
  if (!has(manifest, ["metadata", "labels", "kueue.x-k8s.io/queue-name"]) || manifest.kind === "CronJob") return [];
  const paths = [
    ["spec", "suspend"],
    ["spec", "runPolicy", "suspend"],
  ];
  return paths.filter((path) => has(manifest, path));
}

function bundleAt(...path: FieldPath): Rule {
  return (manifest) => injectedBundle(manifest, mapAt(manifest, ...path), path);
}

/** A service in the cluster has no public certificate, so where its bundle is blank somebody else must fill it in. */
function injectedBundle(manifest: Fields, client: Fields, path: FieldPath): FieldPath[] {
  if (!(client.service || client.url) || client.insecureSkipTLSVerify) return [];
  const isAsked = INJECTS_CA.some((key) => isSet(annotationOf(manifest, key)));
  // `Cg==` is a line break, the placeholder that kubebuilder writes.
  const isBlank = !client.caBundle || client.caBundle === "Cg==";
  return isAsked || (client.service && isBlank) ? [[...path, "caBundle"]] : [];
}

function injectedCertificates(configMap: Fields): FieldPath[] {
  const asked = {
    "service-ca.crt": annotationOf(configMap, "service.beta.openshift.io/inject-cabundle"),
    "ca-bundle.crt": valueAt(configMap, "metadata", "labels", "config.openshift.io/inject-trusted-cabundle"),
  };
  return Object.entries(asked).flatMap(([key, mark]) => (isSet(mark) ? [["data", key]] : []));
}

function issuedCertificate(route: Fields): FieldPath[] {
  const isIssued = isSet(annotationOf(route, "kubernetes.io/tls-acme"));
  return isIssued ? ["key", "certificate"].map((field) => ["spec", "tls", field]) : [];
}

/** For a field that the cluster assigns where the manifest leaves it blank. */
function ifBlank(...path: FieldPath): Rule {
  return (manifest) => (has(manifest, path) && !valueAt(manifest, ...path) ? [path] : []);
}

function annotationOf(manifest: Fields, key: string): unknown {
  return valueAt(manifest, "metadata", "annotations", key);
}

function has(manifest: Fields, path: FieldPath): boolean {
  return valueAt(manifest, ...path) !== undefined;
}

function isSet(mark: unknown): boolean {
  return Boolean(mark) && mark !== "false";
}
