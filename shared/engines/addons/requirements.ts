import type { Requirements } from "#contract/requirements.ts";
import { describeObject } from "#kube/object.ts";
import { CLUSTER_GROUP, GROUP } from "./names.ts";
import type { Settings } from "./settings.ts";
import { readWatches } from "./watches.ts";

export const requirements: Requirements<Settings> = {
  reads: [
    {
      group: GROUP,
      resources: ["clustermanagementaddons", "managedclusteraddons", "addondeploymentconfigs", "addontemplates"],
    },
    { group: CLUSTER_GROUP, resources: ["managedclusters", "placements", "placementdecisions"] },
    { group: "work.open-cluster-management.io", resources: ["manifestworks"] },
  ],
  writes: [
    { group: GROUP, resources: ["managedclusteraddons"], verbs: ["create", "patch", "delete"] },
    { group: GROUP, resources: ["managedclusteraddons/status", "clustermanagementaddons/status"], verbs: ["patch"] },
    // To remove the annotation that allowed an uninstall.
    { group: GROUP, resources: ["clustermanagementaddons"], verbs: ["patch"] },
    // OwnerReferencesPermissionEnforcement requires this for an installation to block its add-on's deletion.
    { group: GROUP, resources: ["clustermanagementaddons/finalizers"], verbs: ["update"], optional: true },
  ],
  upstream: {
    name: "Open Cluster Management's add-on manager",
    // Its Lease is named after its command, and that name is too common to look for everywhere.
    leases: [{ name: "manager-lock", namespace: "open-cluster-management-hub" }],
  },
  unsupported(view) {
    const { templates } = readWatches(view);
    return view.all(templates).map(({ metadata }) => ({
      subject: describeObject(templates.resource, metadata),
      feature: "the controller that deploys an agent from its template",
    }));
  },
};
