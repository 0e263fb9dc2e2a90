import { mapAt } from "#kube/field-paths.ts";
import { type Fields, isRecord } from "#util/json.ts";
import { own, type Rule, ruleOf, typeOf } from "#kube/merge-rules.ts";

/** Lists to which the cluster, a queue or a cloud's own controller adds elements. */
const SHARED_LISTS = new Set([
  "clusterIPs",
  "imagePullSecrets",
  "ipFamilies",
  "schedulingGates",
  "tolerations",
  "volumeClaimTemplates",
]);

/** Others write in these parts of an object. A cloud adds to a webhook's selector, to keep it off its own namespaces. */
const SHARED_PARTS = /^\/(metadata|status|webhooks\/\d+\/namespaceSelector)$/;

/** What a webhook added to these at creation can be taken out only by running them again. */
const RUN_ONCE = new Set(["batch/v1 Job", "v1 Pod"]);

/**
 * Whether somebody added to a list that an apply replaces whole, such as a binding's subjects or a policy's rules. A
 * list that merges by key, such as a pod's containers, is meant to hold the elements of others.
 */
export function hasAddedElements(live: Fields, desired: Fields): boolean {
  const resource = { apiVersion: String(desired.apiVersion), kind: String(desired.kind) };
  if (RUN_ONCE.has(`${resource.apiVersion} ${resource.kind}`)) return false;
  return hasGrown(live, desired, { type: typeOf(resource) }, "");
}

function hasGrown(live: unknown, desired: unknown, { type, strategy }: Rule, path: string): boolean {
  if (Array.isArray(live) && Array.isArray(desired)) {
    if (live.length > desired.length && !strategy?.includes("merge")) return true;
    return desired.some((element, index) => hasGrown(live[index], element, { type }, `${path}/${index}`));
  }
  if (!isRecord(live) || !isRecord(desired) || SHARED_PARTS.test(path)) return false;
  return Object.entries(desired).some(
    ([key, value]) => !SHARED_LISTS.has(key) && hasGrown(own(live, key), value, ruleOf(type, key), `${path}/${key}`),
  );
}

/** A NetworkPolicy denies by leaving a list of rules out. Where the live one has gained that list, this spells it out. */
export function withDeniedTraffic(manifest: Fields, live: Fields): Fields {
  if (manifest.apiVersion !== "networking.k8s.io/v1" || manifest.kind !== "NetworkPolicy") return manifest;
  const gained = ["ingress", "egress"].filter((key) => mapAt(live, "spec")[key] !== undefined);
  return { ...manifest, spec: { ...Object.fromEntries(gained.map((key) => [key, []])), ...mapAt(manifest, "spec") } };
}
