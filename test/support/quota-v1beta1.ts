import { admissionCheck, resourceFlavor, workloadPriorityClass } from "#infra/local/sandbox/crds/quota.ts";
import { clusterQueue, localQueue, queueColumns } from "#infra/local/sandbox/crds/quota-queues.ts";
import { admissionCheckState, workload } from "#infra/local/sandbox/crds/quota-workload.ts";
import * as s from "#infra/local/sandbox/crds/schema.ts";

function fieldOf(schema, name) {
  return schema?.properties?.[name];
}

/** An object's schema as another version has it. Its own rules are dropped, since they may name a field that is gone. */
function revise(schema, change) {
  const kept = Object.entries(schema?.properties ?? {}).filter(([name]) => !change.without.includes(name));
  return { type: "object", properties: { ...Object.fromEntries(kept), ...change.with }, required: schema?.required };
}

const flavorFungibility = s.object({
  whenCanBorrow: s.withDefault("Borrow", s.oneOf("Borrow", "TryNextFlavor")),
  whenCanPreempt: s.withDefault("TryNextFlavor", s.oneOf("Preempt", "TryNextFlavor")),
});

const oldClusterQueue: s.KindDefinition = {
  ...clusterQueue,
  fields: {
    spec: revise(clusterQueue.fields.spec, {
      without: ["cohortName", "admissionChecksStrategy", "fairSharing"],
      with: { cohort: s.text(), admissionChecks: s.listOf(s.objectName, 64), flavorFungibility },
    }),
    status: revise(clusterQueue.fields.status, { without: ["fairSharing"] }),
  },
  columns: [s.column("Cohort", ".spec.cohort"), ...queueColumns],
};

const oldLocalQueue: s.KindDefinition = {
  ...localQueue,
  fields: {
    spec: s.object({ clusterQueue: s.objectName }),
    status: revise(localQueue.fields.status, {
      without: ["flavorsUsage", "fairSharing"],
      with: { flavorUsage: fieldOf(localQueue.fields.status, "flavorsUsage") },
    }),
  },
};

const podSet = s.object({ name: s.text(63), count: s.atLeast(1), minCount: s.int32, template: s.anyObject }, [
  "name",
  "count",
  "template",
]);

const checkState = revise(admissionCheckState, { without: ["requeueAfterSeconds", "retryCount"] });

const oldWorkload: s.KindDefinition = {
  ...workload,
  fields: {
    spec: s.object(
      {
        queueName: s.text(),
        podSets: s.nonEmpty(s.keyedList(podSet, 8)),
        priority: s.int32,
        priorityClassName: s.text(),
        priorityClassSource: s.withDefault(
          "",
          s.oneOf("kueue.x-k8s.io/workloadpriorityclass", "scheduling.k8s.io/priorityclass", ""),
        ),
        active: s.withDefault(true, s.boolean),
      },
      ["podSets"],
    ),
    status: revise(workload.fields.status, {
      without: ["resourceRequests", "schedulingStats", "accumulatedPastExecutionTimeSeconds"],
      with: { admissionChecks: s.keyedList(checkState, 8) },
    }),
  },
  rules: {},
};

const KINDS = [resourceFlavor, oldClusterQueue, oldLocalQueue, admissionCheck, workloadPriorityClass, oldWorkload];

/** The same kinds as Kueue v0.6 has them: older names, fewer status fields, and no Cohort. */
export const QUOTA_V1BETA1_CRDS = KINDS.map((kind) => s.defineCrd("kueue.x-k8s.io", "v1beta1", kind));
