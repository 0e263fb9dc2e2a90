import { expect, test, vi } from "vitest";
import { autoscaler, deployment } from "#test/support/manifests.ts";
import { OtherControllers } from "#toolkit/other-controllers.ts";

const scaledObject = { kind: "ScaledObject", spec: { scaleTargetRef: { name: "web" } } };
const rollout = { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout", name: "web" };
const live = (replicas, managedFields = []) => deployment({ replicas }, { namespace: "shop", managedFields });
const discover = async (resource) => ({ ok: true, value: resource });
const listing =
  (objects) =>
  async ({ kind }) => ({ ok: true, value: objects.filter((one) => one.kind === kind) });
const refusing = (status) => async () => ({ ok: false, status, message: `${status}` });

async function isLeft(list, declared, found) {
  const fields = await new OtherControllers({ discover, list }).fieldsOf(deployment({ replicas: declared }), found);
  return fields.length > 0;
}

test.each([
  ["under an autoscaler", [autoscaler()], 3, 11, true],
  ["under another workload's autoscaler", [autoscaler("other")], 3, 11, false],
  ["under the autoscaler of another kind", [autoscaler("web", { scaleTargetRef: rollout })], 3, 11, false],
  ["that the manifest stops", [autoscaler()], 0, 11, false],
  ["that the manifest starts again", [autoscaler()], 3, 0, false],
  ["that an autoscaler may scale to zero", [autoscaler("web", { minReplicas: 0 })], 3, 0, true],
  ["that KEDA has scaled from zero", [scaledObject], 0, 4, true],
  ["that the manifest does not declare", [], undefined, 6, true],
])("replicas %s", async (_name, objects, declared, current, expected) => {
  expect(await isLeft(listing(objects), declared, live(current))).toBe(expected);
});

test.each([
  ["kube-controller-manager", true],
  ["kubectl", false],
])("where autoscalers may not be listed, a scaling by %s is left: %s", async (manager, expected) => {
  expect(await isLeft(refusing(403), 3, live(11, [{ manager, subresource: "scale" }]))).toBe(expected);
});

test("a list that fails is not taken for an empty one", async () => {
  await expect(isLeft(refusing(500), 3, live(11))).rejects.toThrow(/Cannot tell whether a HorizontalPodAutoscaler/);
});

test("autoscalers are listed only once, and only where replicas differ", async () => {
  const list = vi.fn(listing([autoscaler()]));
  const others = new OtherControllers({ discover, list });
  const counts = [];
  for (const current of [3, 4, 5]) {
    await others.fieldsOf(deployment({ replicas: 3 }), live(current));
    counts.push(list.mock.calls.length);
  }
  expect(counts).toEqual([0, 1, 1]);
});
