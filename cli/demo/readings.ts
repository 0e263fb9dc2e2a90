import * as z from "zod";
import type { Kube, KubeObject } from "#infra/local/sandbox/kube.ts";
import { Condition, findCondition, isTrue } from "#kube/conditions.ts";

const Amount = z.coerce.string();
const conditions = z.array(Condition).optional();
const perFlavor = <Fields extends z.ZodRawShape>(fields: Fields) =>
  z.array(z.object({ resources: z.array(z.object(fields)) }));

const ClusterQueue = z.object({
  spec: z.object({ resourceGroups: z.array(z.object({ flavors: perFlavor({ nominalQuota: Amount }) })) }),
  status: z
    .object({
      conditions,
      pendingWorkloads: Amount.optional(),
      flavorsUsage: perFlavor({ total: Amount, borrowed: Amount }).optional(),
    })
    .optional(),
});

const Workload = z.object({ status: z.object({ conditions }).optional() });

/** The examples' queues have one flavor with one resource. A figure that is not reported yet is missing. */
export interface QueueReading {
  active: boolean;
  quota?: string;
  used?: string;
  borrowed?: string;
  waiting?: string;
}

export interface WorkloadReading {
  admitted: boolean;
  reason?: string;
  message?: string;
}

export async function readQueue(cluster: Kube, name: string): Promise<QueueReading> {
  const found = await cluster.get({ apiVersion: "kueue.x-k8s.io/v1beta2", kind: "ClusterQueue", name });
  const queue = ClusterQueue.optional().parse(found);
  const usage = queue?.status?.flavorsUsage?.[0]?.resources[0];
  return {
    active: isTrue(queue?.status?.conditions, "Active"),
    quota: queue?.spec.resourceGroups[0]?.flavors[0]?.resources[0]?.nominalQuota,
    used: usage?.total,
    borrowed: usage?.borrowed,
    waiting: queue?.status?.pendingWorkloads,
  };
}

export async function readWorkload(cluster: Kube, workload: KubeObject): Promise<WorkloadReading> {
  const status = Workload.optional().parse(await cluster.get(workload))?.status;
  const reservation = findCondition(status?.conditions, "QuotaReserved");
  return {
    admitted: isTrue(status?.conditions, "Admitted"),
    reason: reservation?.reason,
    message: reservation?.message,
  };
}
