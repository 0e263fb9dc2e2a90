import type { Requirements } from "#contract/requirements.ts";
import { FINALIZER, GROUP, namespaceOf } from "./names.ts";

const works = { on: "hub", group: GROUP, resources: ["works"] } as const;
const appliedWorks = { group: GROUP, resources: ["appliedworks"] };
/** A Work may hold any kind, roles included. */
const anything = { group: "*", resources: ["*"] };

export const requirements: Requirements = {
  reads: [works, appliedWorks, anything],
  writes: [
    { ...works, resources: ["works", "works/status"], verbs: ["patch"] },
    { ...appliedWorks, verbs: ["create", "delete"] },
    { ...appliedWorks, resources: ["appliedworks/status"], verbs: ["patch"] },
    { ...appliedWorks, resources: ["appliedworks/finalizers"], verbs: ["update"], optional: true },
    { ...anything, verbs: ["create", "patch", "delete", "bind", "escalate"] },
  ],
  hubNamespace: namespaceOf,
  finalizer: { name: FINALIZER, on: [works] },
  upstream: {
    name: "KubeFleet's member agent",
    // It keeps both on the member.
    leases: [{ name: "136224848560.hub.fleet.azure.com" }, { name: "136224848560.member.fleet.azure.com" }],
  },
};
