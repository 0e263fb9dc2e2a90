import { condition } from "#test/engines/quota/builders.ts";
import { formatTime } from "#util/time.ts";
import { is } from "../../cluster.ts";
import {
  clusterQueueOf,
  isDeleting,
  isRunning,
  JOB_UID,
  jobUidOf,
  MEANT_FOR,
  ownerOf,
  podsWanted,
  QUEUE_LABEL,
} from "./objects.ts";

/** Kubernetes' Job controller and a kubelet. Like the real one, it leaves the pods of a Job that is being deleted. */
export function runJobs(sim, cluster) {
  for (const job of cluster.all("Job")) {
    if (is(job, "Complete")) continue;
    const pods = () => cluster.all("Pod").filter((pod) => ownerOf(pod) === job.metadata.uid);
    const succeeded = pods().filter(({ status }) => status?.phase === "Succeeded").length;
    const left = podsWanted({ ...job, status: { succeeded } });
    const wanted = job.spec.suspend ? 0 : left;
    if (!isDeleting(job)) {
      const running = pods().filter(isRunning);
      for (const pod of running.slice(wanted)) cluster.delete(pod);
      for (let count = running.length; count < wanted; count++) cluster.create(podOf(job));
    }
    const active = pods().filter(isRunning).length;
    const { status = {} } = job;
    if (active === (status.active ?? 0) && succeeded === (status.succeeded ?? 0)) continue;
    const conditions = left === 0 ? [{ type: "Complete", status: "True" }] : undefined;
    const startTime = active > 0 ? (status.startTime ?? formatTime(sim.now)) : undefined;
    cluster.setStatus(job, { active, ready: active, succeeded, startTime, conditions });
  }
}

function podOf({ apiVersion, kind, metadata: { namespace, name, uid, labels }, spec: { template } }) {
  const metadata = {
    namespace,
    generateName: `${name}-`,
    labels: { ...template.metadata?.labels, [JOB_UID]: uid, "batch.kubernetes.io/job-name": name },
    annotations: { ...template.metadata?.annotations, [MEANT_FOR]: clusterQueueOf(labels?.[QUEUE_LABEL]) },
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }],
  };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: template.spec };
}

/** The controller of the Workloads that have no Job. It reports their pods ready, and gives back quota on eviction. */
export function runBareWorkloads(cluster) {
  for (const workload of cluster.all("Workload")) {
    if (jobUidOf(workload) || !workload.status?.admission) continue;
    if (is(workload, "Evicted")) {
      const ended = ["QuotaReserved", "Admitted"].map((type) => condition(type, false));
      const conditions = [...ended, condition("PodsReady", false, "WaitForStart"), condition("Requeued", true)];
      cluster.setStatus(workload, { admission: null, conditions });
    } else if (!is(workload, "PodsReady")) {
      cluster.setStatus(workload, { conditions: [condition("PodsReady", true)] });
    }
  }
}
