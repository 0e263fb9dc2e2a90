import type { Answer, Review, WebhookEntry } from "#contract/engine.ts";
import { describeFieldErrors } from "#kube/field-errors.ts";
import { groupOf, type Resource } from "#kube/object.ts";
import { type Labels, matchesSelector } from "#kube/selectors.ts";
import { controllerOf } from "#runtime/scopes.ts";
import type { Start } from "./fleet.ts";
import { Whole } from "./live-cluster.ts";
import { refusal } from "./api-server.ts";

interface Request {
  resource: Resource;
  object: Whole;
  old: Whole | undefined;
  /** Missing for a cluster-scoped object, which no namespace selector holds back. */
  namespaceLabels: Labels | undefined;
}

/** The object as these scopes' webhooks would let it be stored. */
export function reviewed(scopes: readonly Start[], request: Request): Answer<Whole> {
  let { object } = request;
  for (const phase of ["mutate", "validate"] as const) {
    for (const { scope, summary } of scopes) {
      const { webhooks } = controllerOf(scope);
      if (!webhooks?.entries().some((entry) => entry.phase === phase && selects(entry, { ...request, object })))
        continue;
      const { namespace = "" } = object.metadata;
      const review: Review = { phase, kind: request.resource.kind, namespace, object, oldObject: request.old };
      const { problems = [], defaulted } = webhooks.review(review, summary);
      if (problems.length > 0) return refusal(422, describeFieldErrors(problems));
      if (defaulted) object = Whole.parse(defaulted);
    }
  }
  return { ok: true, value: object };
}

function selects(entry: WebhookEntry, { resource, object, old, namespaceLabels }: Request): boolean {
  const { group, versions, resources, namespaceSelector = {}, objectSelector = {} } = entry;
  return (
    (entry.phase === "validate" || Boolean(entry.onUpdate) === Boolean(old)) &&
    group === groupOf(resource.apiVersion) &&
    versions.some((version) => resource.apiVersion.split("/").at(-1) === version) &&
    resources.includes(resource.plural) &&
    (!namespaceLabels || matchesSelector(namespaceSelector, namespaceLabels)) &&
    [object, old].some((one) => one && matchesSelector(objectSelector, one.metadata.labels))
  );
}
