import type { Fields } from "#util/json.ts";
import { listAt, mapAt, withoutFields } from "./field-paths.ts";
import { groupOf } from "./object.ts";

/**
 * A manifest without the fields that OpenShift's exports have and that mean nothing to Kubernetes. Strict validation
 * would refuse them.
 */
export function withoutLegacyFields<T extends Fields>(manifest: T): T {
  const paths = isBlank(manifest.status) ? [["status"]] : [];
  if (manifest.apiVersion === "v1" && manifest.kind === "ConfigMap" && manifest.type === "Opaque") paths.push(["type"]);
  if (groupOf(String(manifest.apiVersion)) === "rbac.authorization.k8s.io") {
    if (String(manifest.kind).endsWith("Binding")) paths.push(["userNames"], ["groupNames"], ["roleRef", "namespace"]);
    // A rule would grant more than it says if a restriction that is not blank were left out.
    for (const [index, rule] of listAt(manifest, "rules").entries()) {
      if (isBlank(mapAt(rule).attributeRestrictions)) paths.push(["rules", String(index), "attributeRestrictions"]);
    }
  }
  return withoutFields(manifest, paths);
}

function isBlank(value: unknown): boolean {
  return value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}
