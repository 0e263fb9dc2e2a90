import type { KubeObject } from "#infra/local/sandbox/kube.ts";
import { object, type Schema, withRules } from "./schema.ts";

export interface Column {
  name: string;
  type: "string" | "integer" | "date";
  jsonPath: string;
  /** Above 0, only `-o wide` shows it. */
  priority?: number;
}

export interface KindDefinition {
  kind: string;
  plural: string;
  shortNames: string[];
  namespaced?: boolean;
  /** The top-level fields. A `status` among them becomes a subresource. */
  fields: Record<string, Schema>;
  required?: string[];
  /** Rules that span the spec and the status. */
  rules?: Record<string, string>;
  columns?: Column[];
}

export function column(name: string, jsonPath: string, type: Column["type"] = "string"): Column {
  return { name, type, jsonPath };
}

export function conditionColumn(name: string, type: string, field = "status"): Column {
  return column(name, `.status.conditions[?(@.type=="${type}")].${field}`);
}

export function defineCrd(group: string, versions: string | string[], definition: KindDefinition): KubeObject {
  const { kind, plural, shortNames, namespaced, fields, required, rules = {}, columns = [] } = definition;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, plural, shortNames },
      scope: namespaced ? "Namespaced" : "Cluster",
      versions: [versions].flat().map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: { openAPIV3Schema: withRules(object(fields, required), rules) },
        subresources: fields.status && { status: {} },
        additionalPrinterColumns: [...columns, column("Age", ".metadata.creationTimestamp", "date")],
      })),
    },
  };
}
