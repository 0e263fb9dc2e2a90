import type { Kube } from "#infra/local/sandbox/kube.ts";
import { repeat } from "#infra/local/sandbox/poll.ts";
import { playAgents } from "./agents.ts";
import { decidePlacements } from "./placements.ts";

const INTERVAL_MS = 200;

/** Plays the parts of a hub that the addons engine relies on and a sandbox lacks, until it is stopped. */
export function playFleet(hub: Kube) {
  // A round that loses a race with a user's edit is made up for by the next.
  return repeat(INTERVAL_MS, () => Promise.allSettled([decidePlacements(hub), playAgents(hub)]));
}
