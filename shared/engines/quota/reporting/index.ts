import type { Reporting } from "#contract/reporting.ts";
import type { ObjectRef } from "#kube/object.ts";
import { integrationOfKind, integrations } from "../jobs/integrations.ts";
import { isWorkloadNameOf } from "../jobs/workload.ts";
import type { Settings } from "../settings.ts";
import { analyze } from "./analysis.ts";
import { explain } from "./explain.ts";
import { metrics } from "./metrics.ts";
import { queueRows } from "./queue-rows.ts";
import { jobRows, workloadRow } from "./workload-rows.ts";

const JOB_KINDS = integrations.map(({ watch: { resource } }) => ({
  kind: resource.kind,
  plural: resource.plural,
  namespaced: true,
}));

export const reporting: Reporting<Settings> = {
  kinds: [
    { kind: "Cohort", plural: "cohorts", namespaced: false },
    { kind: "ClusterQueue", plural: "clusterqueues", short: ["cq"], namespaced: false },
    { kind: "LocalQueue", plural: "localqueues", short: ["lq", "queue", "queues"], namespaced: true },
    { kind: "Workload", plural: "workloads", short: ["wl", "kwl"], namespaced: true },
    ...JOB_KINDS,
  ],
  rows(view) {
    const analysis = analyze(view);
    return [...queueRows(analysis), ...analysis.all.map((one) => workloadRow(one, analysis)), ...jobRows(analysis)];
  },
  explain,
  concerns: isWorkloadOf,
  metrics,
};

/** Goes by their names, since both objects may be gone. */
function isWorkloadOf(job: ObjectRef, workload: ObjectRef): boolean {
  const isPair = workload.kind === "Workload" && integrationOfKind(job.kind) !== undefined;
  return isPair && workload.namespace === (job.namespace ?? workload.namespace) && isWorkloadNameOf(job, workload.name);
}
