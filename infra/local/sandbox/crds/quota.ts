import { clusterQueue, cohort, localQueue } from "./quota-queues.ts";
import { workload } from "./quota-workload.ts";
import * as s from "./schema.ts";

const taintEffect = s.oneOf("NoSchedule", "PreferNoSchedule", "NoExecute");
const taint = s.object({ key: s.text(), value: s.text(), effect: taintEffect }, ["key", "effect"]);

const toleration = s.object({
  key: s.text(),
  operator: s.oneOf("Equal", "Exists"),
  value: s.text(),
  effect: taintEffect,
  tolerationSeconds: s.int64,
});

export const resourceFlavor: s.KindDefinition = {
  kind: "ResourceFlavor",
  plural: "resourceflavors",
  shortNames: ["rf", "flavor", "flavors"],
  fields: {
    spec: s.object({
      nodeLabels: s.mapOf(s.text()),
      nodeTaints: s.listOf(taint, 8),
      tolerations: s.listOf(toleration, 8),
    }),
  },
};

export const admissionCheck: s.KindDefinition = {
  kind: "AdmissionCheck",
  plural: "admissionchecks",
  shortNames: ["ac"],
  fields: {
    spec: s.object({ controllerName: s.immutable(s.text(253)), parameters: s.anyObject }, ["controllerName"]),
    status: s.object({ conditions: s.conditions }),
  },
  columns: [s.column("Controller", ".spec.controllerName"), s.conditionColumn("Active", "Active")],
};

export const workloadPriorityClass: s.KindDefinition = {
  kind: "WorkloadPriorityClass",
  plural: "workloadpriorityclasses",
  shortNames: ["wpc"],
  fields: { value: s.int32, description: s.text(2048) },
  required: ["value"],
  columns: [s.column("Value", ".value", "integer")],
};

const KINDS = [resourceFlavor, clusterQueue, cohort, localQueue, admissionCheck, workloadPriorityClass, workload];

/** Kueue's kinds, with the fields that the quota engine reads or writes. */
export const QUOTA_CRDS = KINDS.map((kind) => s.defineCrd("kueue.x-k8s.io", "v1beta2", kind));
