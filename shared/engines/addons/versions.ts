import type { Resource } from "#kube/object.ts";
import type { JsonObject } from "#util/json.ts";
import type { AddOnStatus } from "./facts/add-on.ts";
import type { InstallationStatus } from "./facts/installation.ts";
import { INSTALL_NAMESPACE_ANNOTATION } from "./names.ts";
import { V1ALPHA1 } from "./watches.ts";

// The engine works with v1beta1. These functions convert its writes for a hub that serves only v1alpha1.

export function isV1alpha1({ apiVersion }: Resource): boolean {
  return apiVersion === V1ALPHA1;
}

export function servedAddOnStatus(resource: Resource, status: AddOnStatus): JsonObject {
  if (!isV1alpha1(resource)) return status;
  const { defaultConfigReferences, installProgressions } = status;
  return { defaultconfigReferences: defaultConfigReferences, installProgressions };
}

export function servedReferences(resource: Resource, references: InstallationStatus["configReferences"]): JsonObject[] {
  if (!isV1alpha1(resource)) return references;
  return references.map((one) => ({ ...one, namespace: one.desiredConfig.namespace, name: one.desiredConfig.name }));
}

/** What these annotations of an installation mean for its spec. */
export function servedSpec(resource: Resource, annotations: JsonObject): JsonObject {
  return isV1alpha1(resource) ? { installNamespace: annotations[INSTALL_NAMESPACE_ANNOTATION] } : {};
}
