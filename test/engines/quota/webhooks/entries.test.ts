import { expect, test } from "vitest";
import { quota } from "#engines/quota/index.ts";
import { MAX_NAMED_NAMESPACES } from "#engines/quota/webhooks/entries.ts";
import { matchesSelector } from "#kube/selectors.ts";

/** Whether an unlabelled Job is refused in that namespace while the webhook is away. */
function failsClosed(namespace, namespacesWithQueue, settings = {}) {
  const entries = quota.open(quota.settings.parse(settings)).webhooks.entries({
    namespacesWithQueue,
    hasPriorityClass: false,
  });
  return entries.some(
    ({ resources, optional, namespaceSelector, objectSelector = {} }) =>
      resources.includes("jobs") &&
      !optional &&
      matchesSelector(objectSelector, {}) &&
      matchesSelector(namespaceSelector, { "kubernetes.io/metadata.name": namespace }),
  );
}

const many = (count) => Array.from({ length: count }, (_, index) => `team-${index}`);
const chosenOnly = { managedJobsNamespaceSelector: { matchLabels: { chosen: "yes" } } };

test.each([
  ["is refused where there is a default queue", "a", ["a"], {}, true],
  ["passes elsewhere", "b", ["a"], {}, false],
  ["passes where there is no default queue at all", "a", [], {}, false],
  ["passes in kube-system, whatever queue is there", "kube-system", ["kube-system"], {}, false],
  ["passes outside the managed namespaces", "a", ["a"], chosenOnly, false],
  ["passes elsewhere at the limit", "b", many(MAX_NAMED_NAMESPACES), {}, false],
  ["is refused everywhere past the limit", "b", many(MAX_NAMED_NAMESPACES + 1), {}, true],
])("with the webhook away, an unlabelled Job %s", (_name, namespace, withQueue, settings, expected) => {
  expect(failsClosed(namespace, withQueue, settings)).toBe(expected);
});
