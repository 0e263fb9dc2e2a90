import * as z from "zod";
import { APPLY_PATCH, type ApiReply, type ApiRequest, type ClusterApi, isSuccess, pathOf } from "#clusters/api.ts";
import { refusalOf, wasRefused } from "#clusters/refusal.ts";
import { PROBE_LABEL } from "#clusters/webhook-configuration.ts";
import { SetupError } from "#util/errors.ts";
import { Metadata, type Resource } from "#kube/object.ts";

/** Above the time that an API server waits for a webhook, so that it is the one to say what went wrong. */
const PROBE_TIMEOUT_MS = 15_000;
const REQUEST_TIMEOUT_MS = 5000;
const TRANSIENT_STATUSES = new Set([401, 409, 429]);

const Webhook = z.looseObject({ name: z.string(), clientConfig: z.object({ url: z.string().optional() }) });
const Stored = z.object({ metadata: Metadata, webhooks: z.array(Webhook).default([]) });
const SelfSubjectReview = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });

export interface Registered {
  metadata: Metadata;
  /** The name of its first entry, which is its probe and tells whose it is. */
  probe: string | undefined;
  probeUrl: string | undefined;
  /** Its other entries, as they are stored. */
  webhooks: z.infer<typeof Webhook>[];
}

/** One webhook configuration in a cluster. A refusal that a retry cannot fix throws a `SetupError`. */
export class Configuration {
  readonly #api: ClusterApi;
  readonly #resource: Resource;
  readonly #name: string;

  constructor(api: ClusterApi, resource: Resource, name: string) {
    this.#api = api;
    this.#resource = resource;
    this.#name = name;
  }

  /** As kubectl takes it. */
  get reference(): string {
    return `${this.#resource.kind.toLowerCase()}/${this.#name}`;
  }

  /** Credentials that may not read it count as finding none, since they never put one there. */
  async read(): Promise<Registered | undefined> {
    const reply = await this.#send({ method: "GET" });
    if (reply.status === 404 || reply.status === 403) return undefined;
    const {
      metadata,
      webhooks: [probe, ...webhooks],
    } = Stored.parse(bodyOf(reply, `read ${this.reference}`));
    return { metadata, probe: probe?.name, probeUrl: probe?.clientConfig.url, webhooks };
  }

  async apply(webhooks: object[]): Promise<void> {
    const before = await this.#send({ method: "GET" });
    if (before.status !== 404) bodyOf(before, `read ${this.reference}`);
    const { apiVersion, kind } = this.#resource;
    const body = { apiVersion, kind, metadata: { name: this.#name }, webhooks };
    const query = { fieldManager: "tender", force: "true" };
    const reply = await this.#send({ method: "PATCH", query, body, contentType: APPLY_PATCH });
    bodyOf(reply, `apply ${this.reference}`);
  }

  /** Deletes it only as it was read. */
  async delete({ metadata: { uid, resourceVersion } }: Registered): Promise<void> {
    const reply = await this.#send({ method: "DELETE", body: { preconditions: { uid, resourceVersion } } });
    if (reply.status !== 404 && reply.status !== 409) bodyOf(reply, `delete ${this.reference}`);
  }

  #send(request: Omit<ApiRequest, "path">): Promise<ApiReply> {
    const path = pathOf(this.#resource, { name: this.#name });
    return this.#api.send({ ...request, path, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  }
}

type ProbeResult = { outcome: "answered" | "not called" } | { outcome: "unanswered"; cause: string };

/** A dry run that matches the probe entry of that name. The API server names the entry in both of its refusals. */
export async function sendProbe(api: ClusterApi, name: string): Promise<ProbeResult> {
  const reply = await api.send({
    method: "POST",
    path: pathOf({ apiVersion: "v1", plural: "configmaps" }, { namespace: "default" }),
    query: { dryRun: "All" },
    body: { metadata: { generateName: "tender-probe-", labels: { [PROBE_LABEL]: name } } },
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  });
  const { message } = refusalOf(reply, { quotable: true });
  if (message.includes(`webhook "${name}" denied`)) return { outcome: "answered" };
  if (message.includes(`failed calling webhook "${name}"`)) return { outcome: "unanswered", cause: message };
  bodyOf(reply, "create a ConfigMap in the namespace default as a dry run");
  return { outcome: "not called" };
}

export async function whoAmI(api: ClusterApi): Promise<string> {
  const apiVersion = "authentication.k8s.io/v1";
  const reply = await api.send({
    method: "POST",
    path: pathOf({ apiVersion, plural: "selfsubjectreviews" }),
    body: { apiVersion, kind: "SelfSubjectReview" },
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  return SelfSubjectReview.parse(bodyOf(reply, "create a SelfSubjectReview")).status.userInfo.username;
}

function bodyOf(reply: ApiReply, action: string): unknown {
  if (isSuccess(reply)) return reply.body;
  const problem = `Cannot ${action} (${refusalOf(reply, { quotable: true }).message}).`;
  if (!wasRefused(reply) || TRANSIENT_STATUSES.has(reply.status)) throw new Error(problem);
  throw new SetupError(`${problem} Use credentials that may, on Kubernetes 1.28 or later, and run: tender mode active`);
}
