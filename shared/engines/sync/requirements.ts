import type { Requirements } from "#contract/requirements.ts";

/** A tree may declare any kind, and binds roles that Tender does not hold itself. */
const anything = { group: "*", resources: ["*"] };

export const requirements: Requirements = {
  reads: [anything],
  writes: [{ ...anything, verbs: ["create", "patch", "delete", "bind", "escalate"] }],
};
