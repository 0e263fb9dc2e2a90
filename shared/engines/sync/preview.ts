import type { Preview } from "#contract/preview.ts";

export const preview: Preview = {
  // Its timers only look again.
  horizonMs: 0,
  effectOf({ verb, reason }, { isEdited }) {
    if (verb === "delete") return { type: "delete", reason };
    if (isEdited) return { type: "revert", reason: `The synced tree declares it otherwise. ${reason}` };
    return { type: verb === "create" ? "create" : "update", reason };
  },
};
