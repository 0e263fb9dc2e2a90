import { CONFIGURATION_KINDS } from "#clusters/webhook-configuration.ts";
import { quota } from "#engines/quota/index.ts";
import { describeFieldError } from "#kube/field-errors.ts";
import { container, NAMESPACE } from "#test/engines/quota/builders.ts";
import { urlEvent } from "./aws/events.ts";
import { kube } from "./sandbox.ts";
import { expectSoon } from "./wait.ts";

export const QUEUE = "kueue.x-k8s.io/queue-name";
export const PRIORITY_CLASS = "kueue.x-k8s.io/priority-class";

const asJson = (value) => value && JSON.parse(JSON.stringify(value));

/** Takes the fields of a Job's spec, and the usual ones of its metadata. */
export function submittedJob({ namespace = NAMESPACE, labels, annotations, ownerReferences, ...spec } = {}) {
  const template = { spec: { restartPolicy: "Never", containers: [container({ cpu: 1 })] } };
  const metadata = { generateName: "job-", namespace, labels, annotations, ownerReferences };
  return asJson({ apiVersion: "batch/v1", kind: "Job", metadata, spec: { template, ...spec } });
}

/** The quota engine's verdict, with no function around it. */
export function verdictOn(phase, object, { old, settings = {}, summary = {} } = {}) {
  const { kind, metadata } = object;
  const request = { phase, kind, namespace: metadata.namespace ?? "", object: asJson(object), oldObject: asJson(old) };
  return quota.open(quota.settings.parse(settings)).webhooks.review(request, summary);
}

export const problemsOf = (object, options = {}) =>
  verdictOn("validate", object, options).problems.map(describeFieldError);

/** What Lambda makes of an API server's call. */
export function reviewEvent(rawPath, object, oldObject = null) {
  const request = { uid: "1", kind: { kind: object.kind }, namespace: object.metadata.namespace, object, oldObject };
  const body = JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
  return urlEvent({ path: rawPath, body, isBase64Encoded: false });
}

export async function webhookConfigurations(api) {
  return (await Promise.all(Object.values(CONFIGURATION_KINDS).map((kind) => kube(api).list(kind)))).flat();
}

/** What an operator does after a host has died. */
export async function removeWebhooks(api) {
  for (const configuration of await webhookConfigurations(api)) await kube(api).delete(configuration);
  // The API server goes on calling them for a moment.
  const body = submittedJob({ namespace: "default", labels: { [QUEUE]: "main" } });
  const dryRun = { method: "POST", path: "/apis/batch/v1/namespaces/default/jobs", query: { dryRun: "All" }, body };
  await expectSoon(() => api.send(dryRun)).toMatchObject({ status: 201 });
}
