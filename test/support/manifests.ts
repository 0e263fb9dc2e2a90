/** Manifests for the rules that `sync` and `work` share. None has a namespace. */

const pods = (labels, spec = {}) => ({
  metadata: { labels },
  spec: { containers: [{ name: "main", image: "web:1" }], ...spec },
});

export const deployment = (spec = {}, metadata = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web", ...metadata },
  spec: { selector: { matchLabels: { app: "web" } }, template: pods({ app: "web" }), ...spec },
});

export const autoscaler = (name = "web", spec = {}) => ({
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name },
  spec: { maxReplicas: 12, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, ...spec },
});

export const job = (ttlSecondsAfterFinished, version = "1") => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "migrate", labels: { "app.kubernetes.io/version": version } },
  spec: { ttlSecondsAfterFinished, template: pods({}, { restartPolicy: "Never" }) },
});

export const secret = (fields) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "keys" }, ...fields });

export const networkPolicy = (key) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name: "only-web" },
  spec: { podSelector: {}, ingress: [{ [key]: [{ podSelector: { matchLabels: { app: "web" } } }] }] },
});

/** As OpenShift exports them. */
export const LEGACY = [
  {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "RoleBinding",
    metadata: { name: "old" },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "old", namespace: "shop" },
    subjects: [{ apiGroup: "rbac.authorization.k8s.io", kind: "Group", name: "dev" }],
    groupNames: ["dev"],
    userNames: null,
  },
  {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
    metadata: { name: "old" },
    rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"], attributeRestrictions: null }],
  },
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "old" }, type: "Opaque", status: {} },
];

export const ignoring = (pointers) => ({ annotations: { "tender.dev/ignore-fields": pointers } });
