import { setTimeout as sleep } from "node:timers/promises";
import type { Kube } from "#infra/local/sandbox/kube.ts";
import { playAgents } from "./agents.ts";
import { decidePlacements } from "./placements.ts";

const INTERVAL_MS = 200;

/** Plays the parts of a hub that the addons engine relies on and a sandbox lacks, until it is stopped. */
export class FleetStandIns {
  #isStopped = false;
  readonly #playing: Promise<void>;

  constructor(hub: Kube) {
    this.#playing = this.#play(hub);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#playing;
  }

  async #play(hub: Kube): Promise<void> {
    while (!this.#isStopped) {
      // A round that loses a race with a user's edit is made up for by the next.
      await Promise.allSettled([decidePlacements(hub), playAgents(hub), sleep(INTERVAL_MS)]);
    }
  }
}
