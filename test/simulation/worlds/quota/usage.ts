import { nameOf } from "../../cluster.ts";
import { Limits } from "../limits.ts";
import { cpuOf, holds, isDeleting, isRunning, JOB_UID, jobUidOf, MEANT_FOR, POOL, podsWanted, sum } from "./objects.ts";

export const flavorsOf = (queue) => queue.spec.resourceGroups[0].flavors;
const quotaOf = (queue, flavor) => flavorsOf(queue).find(({ name }) => name === flavor)?.resources[0];
const nominalOf = (queue, flavor) => Number(quotaOf(queue, flavor)?.nominalQuota ?? 0);

/** Counts the pods that run and those that may yet start, and holds them to the quotas. */
export class Usage {
  #sim;
  #cluster;
  #limits;
  /** By a Job's uid, what Tender knew at its last admission. */
  #admissions = new Map();
  #excusedAdmissions = 0;

  constructor(sim, cluster) {
    this.#sim = sim;
    this.#cluster = cluster;
    this.#limits = new Limits(cluster, "ClusterQueue");
    cluster.etcd.listeners.add(({ kind, before, after }) => kind === "Pod" && !before && this.#checkPod(after));
  }

  runningPods(jobUid) {
    const pods = this.#cluster.all("Pod").filter(isRunning);
    return jobUid ? pods.filter(({ metadata }) => metadata.labels[JOB_UID] === jobUid) : pods;
  }

  checkAdmission(workload, knew, excuse) {
    if (excuse) this.#excusedAdmissions++;
    this.#admissions.set(jobUidOf(workload), { knew, upsets: excuse ? undefined : this.#upsets });
    const charges = [
      ...this.runningPods().map(podCharge),
      ...this.#cluster
        .all("Workload")
        .filter(holds)
        .map((one) => this.#unstarted(one)),
    ];
    this.#check("1 no admission passes a quota", placeOf(workload), charges, knew, excuse);
  }

  /** Whether the Workload would fit in some flavor, if each of the `holders` were charged all that it has reserved. */
  fits(workload, queue, holders) {
    const [{ count, template }] = workload.spec.podSets;
    const charges = holders.map((holder) => ({ ...placeOf(holder), cpu: reservedBy(holder) }));
    const pool = template.spec.nodeSelector?.[POOL];
    return flavorsOf(this.#cluster.get("ClusterQueue", queue)).some(
      ({ name: flavor }) =>
        (pool ?? flavor) === flavor &&
        this.#room({ queue, flavor }, charges, nominalOf) >= count * cpuOf(template.spec),
    );
  }

  /** Each of these may leave more admitted than the quota holds, and nothing is evicted for that. */
  get #upsets() {
    return this.#excusedAdmissions + this.#cluster.etcd.restores;
  }

  #checkPod(pod) {
    const admission = this.#admissions.get(pod.metadata.labels[JOB_UID]);
    this.#sim.check("1 no pod runs unadmitted", admission !== undefined, () => nameOf(pod));
    if (!admission) return;
    const excuse = admission.upsets !== this.#upsets && "etcd was restored or the table emptied around its admission";
    this.#check(
      "1 running pods stay within quota",
      podCharge(pod),
      this.runningPods().map(podCharge),
      admission.knew,
      excuse,
    );
  }

  #check(rule, place, charges, knew, excuse) {
    const highest = (queue, flavor) => this.#limits.highest(queue, (version) => nominalOf(version, flavor), knew);
    const room = this.#room(place, charges, highest);
    this.#sim.check(rule, room >= 0, () => `${JSON.stringify(charges)} are ${-room} over`, excuse);
  }

  /** The pods that an admitted Workload has yet to start. One without a Job has none to count, so all of its are. */
  #unstarted(workload) {
    const [uid, place] = [jobUidOf(workload), { name: nameOf(workload), ...placeOf(workload) }];
    if (!uid) return { ...place, cpu: cpuOf(workload.spec.podSets[0].template.spec) };
    const job = this.#cluster.all("Job").find(({ metadata }) => metadata.uid === uid);
    if (!job || isDeleting(job)) return { ...place, cpu: 0 };
    const pods = this.#cluster.all("Pod").filter(({ metadata }) => metadata.labels[JOB_UID] === uid);
    const succeeded = pods.filter((pod) => !isRunning(pod)).length;
    const count = podsWanted({ ...job, status: { succeeded } }) - (pods.length - succeeded);
    return { ...place, cpu: Math.max(0, count) * cpuOf(job.spec.template.spec) };
  }

  /** What is left of the flavor for the queue, by its own limit and by its cohort's. */
  #room({ queue, flavor }, charges, nominal) {
    const own = this.#cluster.get("ClusterQueue", queue);
    const used = (some) => sum(some.filter((charge) => charge.flavor === flavor).map(({ cpu }) => cpu));
    const ceiling = nominal(own, flavor) + (quotaOf(own, flavor)?.borrowingLimit ?? Infinity);
    const pooled = sum(this.#cluster.all("ClusterQueue").map((one) => nominal(one, flavor)));
    return Math.min(ceiling - used(charges.filter((charge) => charge.queue === queue)), pooled - used(charges));
  }
}

function podCharge(pod) {
  const { metadata, spec } = pod;
  return {
    name: nameOf(pod),
    queue: metadata.annotations[MEANT_FOR],
    flavor: spec.nodeSelector?.[POOL],
    cpu: cpuOf(spec),
  };
}

function placeOf({ status: { admission } }) {
  return { queue: admission.clusterQueue, flavor: admission.podSetAssignments[0].flavors.cpu };
}

function reservedBy({
  spec: {
    podSets: [{ count, template }],
  },
  status,
}) {
  return (count - (status.reclaimablePods?.[0]?.count ?? 0)) * cpuOf(template.spec);
}
