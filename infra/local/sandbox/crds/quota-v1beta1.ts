import { admissionCheck, resourceFlavor, workloadPriorityClass } from "./quota.ts";
import { clusterQueue, localQueue, queueColumns } from "./quota-queues.ts";
import { admissionCheckState, workload } from "./quota-workload.ts";
import * as s from "./schema.ts";

const flavorFungibility = s.object({
  whenCanBorrow: s.withDefault("Borrow", s.oneOf("Borrow", "TryNextFlavor")),
  whenCanPreempt: s.withDefault("TryNextFlavor", s.oneOf("Preempt", "TryNextFlavor")),
});

const oldClusterQueue: s.KindDefinition = {
  ...clusterQueue,
  fields: {
    spec: s.revise(clusterQueue.fields.spec, {
      without: ["cohortName", "admissionChecksStrategy", "fairSharing"],
      with: { cohort: s.text(), admissionChecks: s.listOf(s.objectName, 64), flavorFungibility },
    }),
    status: s.revise(clusterQueue.fields.status, { without: ["fairSharing"] }),
  },
  columns: [s.column("Cohort", ".spec.cohort"), ...queueColumns],
};

const oldLocalQueue: s.KindDefinition = {
  ...localQueue,
  fields: {
    spec: s.object({ clusterQueue: s.objectName }),
    status: s.revise(localQueue.fields.status, {
      without: ["flavorsUsage", "fairSharing"],
      with: { flavorUsage: s.fieldOf(localQueue.fields.status, "flavorsUsage") },
    }),
  },
};

const podSet = s.object({ name: s.text(63), count: s.atLeast(1), minCount: s.int32, template: s.anyObject }, [
  "name",
  "count",
  "template",
]);

const checkState = s.revise(admissionCheckState, { without: ["requeueAfterSeconds", "retryCount"] });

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
    status: s.revise(workload.fields.status, {
      without: ["resourceRequests", "schedulingStats", "accumulatedPastExecutionTimeSeconds"],
      with: { admissionChecks: s.keyedList(checkState, 8) },
    }),
  },
  rules: {},
};

const KINDS = [resourceFlavor, oldClusterQueue, oldLocalQueue, admissionCheck, workloadPriorityClass, oldWorkload];

/** The same kinds as Kueue v0.6 has them: older names, fewer status fields, and no Cohort. */
export const QUOTA_V1BETA1_CRDS = KINDS.map((kind) => s.defineCrd("kueue.x-k8s.io", "v1beta1", kind));
