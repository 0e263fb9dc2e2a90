import * as z from "zod";
import { type ConditionState, findCondition, isTrue } from "#kube/conditions.ts";
import type { Live } from "../objects.ts";

const count = z.number().default(0);
const conditions = z.array(z.object({ type: z.string(), status: z.string(), reason: z.string().optional() })).nullish();

/** The fields that any rule reads. Each kind has only some of them. */
const Tracked = z.object({
  metadata: z.object({ generation: count }),
  spec: z
    .object({
      replicas: z.number().default(1),
      type: z.string().optional(),
      clusterIPs: z.array(z.string()).optional(),
    })
    .prefault({}),
  status: z
    .object({
      conditions,
      observedGeneration: count,
      availableReplicas: count,
      unavailableReplicas: count,
      currentReplicas: count,
      updatedReplicas: count,
      currentRevision: z.string().optional(),
      updateRevision: z.string().optional(),
      numberAvailable: count,
      desiredNumberScheduled: count,
      currentNumberScheduled: count,
      updatedNumberScheduled: count,
      disruptionsAllowed: count,
      loadBalancer: z
        .object({ ingress: z.array(z.object({ ip: z.string(), hostname: z.string() }).partial()).optional() })
        .optional(),
    })
    .prefault({}),
});
type Tracked = z.infer<typeof Tracked>;

/** Undefined for an object that cannot be tracked. */
type Rule = (object: Tracked) => boolean | undefined;

const RULES: Record<string, Rule> = {
  "apps/v1 Deployment": whenCurrent(
    ({ spec, status }) =>
      status.availableReplicas === spec.replicas &&
      status.updatedReplicas === spec.replicas &&
      status.unavailableReplicas === 0,
  ),
  "apps/v1 StatefulSet": whenCurrent(
    ({ spec, status }) =>
      status.availableReplicas === spec.replicas &&
      status.currentReplicas === status.updatedReplicas &&
      status.currentRevision === status.updateRevision,
  ),
  "apps/v1 DaemonSet": whenCurrent(
    ({ status }) =>
      status.numberAvailable === status.desiredNumberScheduled &&
      status.currentNumberScheduled === status.updatedNumberScheduled,
  ),
  "policy/v1 PodDisruptionBudget": whenCurrent((budget) => {
    const [status, reason] =
      budget.status.disruptionsAllowed > 0 ? ["True", "SufficientPods"] : ["False", "InsufficientPods"];
    const verdict = findCondition(budget.status.conditions, "DisruptionAllowed");
    return verdict?.status === status && verdict.reason === reason;
  }),
  "apiextensions.k8s.io/v1 CustomResourceDefinition": ({ status }) =>
    ["Established", "NamesAccepted"].every((type) => isTrue(status.conditions, type)),
  "v1 Service": ({ spec, status }) => {
    if (spec.type === "ExternalName") return undefined;
    const ingress = status.loadBalancer?.ingress?.[0];
    return Boolean(spec.type === "LoadBalancer" ? ingress?.ip || ingress?.hostname : spec.clusterIPs?.[0]);
  },
};

const ALWAYS_AVAILABLE: Record<string, string[]> = {
  v1: ["Namespace", "ConfigMap", "Secret", "ServiceAccount", "LimitRange", "ResourceQuota"],
  "apps/v1": ["ControllerRevision"],
  "rbac.authorization.k8s.io/v1": ["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"],
  "networking.k8s.io/v1": ["NetworkPolicy", "IngressClass"],
  "scheduling.k8s.io/v1": ["PriorityClass"],
  "storage.k8s.io/v1": ["StorageClass", "CSIDriver", "CSINode", "CSIStorageCapacity"],
};

const AVAILABLE = { status: true, reason: "Available", message: "The object is available." };
export const NOT_TRACKABLE = {
  status: true,
  reason: "NotTrackable",
  message: "Its kind has no rule, so it counts as available.",
};
const NOT_YET = { status: false, reason: "ManifestNotAvailableYet", message: "The object is not available yet." };
const UNREADABLE = { status: false, reason: "Failed", message: "The object's status cannot be interpreted." };

export function availabilityOf(live: Live): Omit<ConditionState, "type"> {
  const [apiVersion, kind] = [String(live.apiVersion), String(live.kind)];
  if (ALWAYS_AVAILABLE[apiVersion]?.includes(kind)) return AVAILABLE;
  const rule = RULES[`${apiVersion} ${kind}`];
  if (!rule) return NOT_TRACKABLE;
  const object = Tracked.safeParse(live).data;
  if (!object) return UNREADABLE;
  const isAvailable = rule(object);
  return isAvailable === undefined ? NOT_TRACKABLE : isAvailable ? AVAILABLE : NOT_YET;
}

function whenCurrent(rule: Rule): Rule {
  return (object) => object.status.observedGeneration === object.metadata.generation && rule(object);
}
