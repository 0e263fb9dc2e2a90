import type { Served } from "#contract/engine.ts";

const namespaced = (apiVersion: string, kind: string, plural: string): Served => ({
  apiVersion,
  kind,
  plural,
  namespaced: true,
});

export const NAMESPACES: Served = { ...namespaced("v1", "Namespace", "namespaces"), namespaced: false, quotable: true };
export const SECRETS = namespaced("v1", "Secret", "secrets");
export const CONFIG_MAPS = namespaced("v1", "ConfigMap", "configmaps");
export const PODS = namespaced("v1", "Pod", "pods");
export const VOLUME_CLAIMS = { ...namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims"), quotable: true };
export const DEPLOYMENTS = namespaced("apps/v1", "Deployment", "deployments");
export const REPLICA_SETS = namespaced("apps/v1", "ReplicaSet", "replicasets");
export const STATEFUL_SETS = namespaced("apps/v1", "StatefulSet", "statefulsets");

/** The ConfigMap in which a namespace's Jobs with a TTL are recorded. */
export const JOB_RUNS = "tender-job-runs";
