import { expect, test } from "vitest";
import { availabilityOf } from "#engines/work/status/availability.ts";
import { object } from "../builders.ts";

const [YES, NOT_YET, UNTRACKED] = ["Available", "ManifestNotAvailableYet", "NotTrackable"];

const kind =
  (apiVersion, name, ready) =>
  (status = {}, spec = {}) =>
    object(apiVersion, name, "app", {
      metadata: { generation: 2 },
      spec,
      status: { observedGeneration: 2, ...ready, ...status },
    });
const conditions = (...rows) => ({ conditions: rows.map(([type, status, reason]) => ({ type, status, reason })) });

const deployment = kind("apps/v1", "Deployment", { availableReplicas: 1, updatedReplicas: 1 });
const statefulSet = kind("apps/v1", "StatefulSet", { availableReplicas: 1, currentRevision: "a", updateRevision: "a" });
const daemonSet = kind("apps/v1", "DaemonSet", { numberAvailable: 3, desiredNumberScheduled: 3 });
const budget = kind("policy/v1", "PodDisruptionBudget", conditions(["DisruptionAllowed", "True", "SufficientPods"]));
const crd = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", {});
const service = kind("v1", "Service", {});

test.each([
  ["a Deployment with its one default replica", deployment(), YES],
  ["a Deployment whose status is older", deployment({ observedGeneration: 1 }), NOT_YET],
  ["a Deployment with an unavailable replica", deployment({ unavailableReplicas: 1 }), NOT_YET],
  [
    "a Deployment scaled to zero",
    deployment({ availableReplicas: undefined, updatedReplicas: 0 }, { replicas: 0 }),
    YES,
  ],
  ["a Deployment with a garbled status", deployment({ availableReplicas: "one" }), "Failed"],
  ["a Deployment of another group", { ...deployment(), apiVersion: "example.com/v1" }, UNTRACKED],
  ["a StatefulSet", statefulSet(), YES],
  ["a StatefulSet between revisions", statefulSet({ updateRevision: "b" }), NOT_YET],
  ["a DaemonSet", daemonSet(), YES],
  ["a DaemonSet that lacks a pod", daemonSet({ numberAvailable: 2 }), NOT_YET],
  ["a DaemonSet with an old pod", daemonSet({ currentNumberScheduled: 3, updatedNumberScheduled: 2 }), NOT_YET],
  ["a budget whose verdict fits its count", budget({ disruptionsAllowed: 1 }), YES],
  ["a budget whose verdict does not", budget(), NOT_YET],
  ["a new CRD", crd({ conditions: null }), NOT_YET],
  ["an established CRD", crd(conditions(["Established", "True"], ["NamesAccepted", "True"])), YES],
  ["a NodePort Service with no address", service({}, { type: "NodePort" }), NOT_YET],
  [
    "a load balancer with an IP",
    service({ loadBalancer: { ingress: [{ ip: "10.0.0.1" }] } }, { type: "LoadBalancer" }),
    YES,
  ],
  ["a StorageClass", object("storage.k8s.io/v1", "StorageClass", "app"), YES],
  ["a PersistentVolumeClaim", object("v1", "PersistentVolumeClaim", "app"), UNTRACKED],
])("%s", (_name, live, reason) => {
  expect(availabilityOf(live).reason).toBe(reason);
});
