import { applyPatch } from "rfc6902";
import { refusal } from "#test/support/api-server/reads.ts";

export const CONFIGURATION_KINDS = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const TENANT = { username: "tenant", groups: ["system:authenticated"] };

/** How an API server calls the webhooks that are registered with it. It takes every match condition for true. */
export class Webhooks {
  awayUntil = 0;
  /** Takes a webhook's path and an AdmissionReview. Returns the HTTP result, if one came. */
  call = async (_path, _review) => undefined;
  #etcd;
  #now;

  constructor(etcd, now) {
    this.#etcd = etcd;
    this.#now = now;
  }

  /** The entries that a write to the object meets, those that mutate first. */
  matching(resource, object, oldObject) {
    const entries = CONFIGURATION_KINDS.flatMap((kind) => this.#etcd.all(kind)).flatMap(({ webhooks }) => webhooks);
    const operation = oldObject ? "UPDATE" : "CREATE";
    return entries.filter(
      ({ rules, namespaceSelector, objectSelector }) =>
        rules.some(({ resources, operations }) => resources.includes(resource) && operations.includes(operation)) &&
        selects(namespaceSelector, { "kubernetes.io/metadata.name": object.metadata.namespace }) &&
        [object, oldObject].some((one) => one && selects(objectSelector, one.metadata.labels ?? {})),
    );
  }

  /** Returns a tenant's Job as the webhooks leave it, or with nothing if it is refused. */
  async admitJob(job, oldObject) {
    const object = structuredClone(job);
    for (const { clientConfig, failurePolicy } of this.matching("jobs", job, oldObject)) {
      const { namespace } = job.metadata;
      const operation = oldObject ? "UPDATE" : "CREATE";
      const request = { uid: "1", kind: { kind: "Job" }, namespace, operation, userInfo: TENANT, object, oldObject };
      const review = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
      const result = this.#isAway ? undefined : await this.call(new URL(clientConfig.url).pathname, review);
      const response = result?.statusCode === 200 ? JSON.parse(result.body).response : undefined;
      if (response ? !response.allowed : failurePolicy === "Fail") return undefined;
      if (response?.patch) applyPatch(object, JSON.parse(atob(response.patch)));
    }
    return object;
  }

  /** The answer to a request that Tender makes while it registers its webhooks, if this is one. */
  answer({ method, path, body }) {
    if (method !== "POST") return undefined;
    if (path.endsWith("/selfsubjectreviews"))
      return { status: 201, body: { status: { userInfo: { username: "tender" } } } };
    const [probe] = path.endsWith("/configmaps") ? this.matching("configmaps", body) : [];
    if (!probe) return undefined;
    return this.#isAway
      ? refusal(500, `failed calling webhook "${probe.name}"`)
      : refusal(403, `admission webhook "${probe.name}" denied the request`);
  }

  get #isAway() {
    return this.#now() < this.awayUntil;
  }
}

function selects({ matchLabels = {}, matchExpressions = [] } = {}, labels) {
  const meets = ({ key, operator, values }) =>
    ({
      Exists: key in labels,
      DoesNotExist: !(key in labels),
      In: values?.includes(labels[key]),
      NotIn: !values?.includes(labels[key]),
    })[operator];
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(meets);
}
