export const GROUP = "kueue.x-k8s.io";
export const FINALIZER = `${GROUP}/resource-in-use`;

export const QUEUE_LABEL = `${GROUP}/queue-name` as const;
export const PRIORITY_CLASS_LABEL = `${GROUP}/priority-class` as const;
export const MAX_EXEC_TIME_LABEL = `${GROUP}/max-exec-time-seconds` as const;
export const JOB_UID_LABEL = `${GROUP}/job-uid` as const;
export const MIN_PARALLELISM_ANNOTATION = `${GROUP}/job-min-parallelism` as const;
export const GATED_BY_ANNOTATION = `${GROUP}/admission-gated-by` as const;
export const ELASTIC_ANNOTATION = `${GROUP}/elastic-job` as const;

// Kueue's own field managers, so that it can take over again.
export const MANAGER = "kueue";
export const ADMISSION_MANAGER = "kueue-admission";
export const PODS_READY_MANAGER = "kueue-job-controller-PodsReady";
export const RECLAIMABLE_PODS_MANAGER = "kueue-reclaimable-pods";
