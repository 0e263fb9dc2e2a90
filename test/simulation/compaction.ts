import { deleteOlderCheckpoints, truncate, writeCheckpoint } from "#journal/checkpoints.ts";
import { Journal } from "#journal/journal.ts";
import { keepForReplay } from "#journal/replay.ts";
import { faultyTable, INJECTED } from "./network.ts";
import { Process } from "./process.ts";

const DAY_MS = 24 * 60 * 60_000;

/** Takes the steps of a pass after 500 entries, which a run is too short to reach, on a calendar of its own. */
export class Compactor {
  #sim;
  #table;
  #days = 0;

  constructor(sim, table) {
    this.#sim = sim;
    this.#table = table;
  }

  start(scope) {
    const sim = this.#sim;
    // No invocation lasts a day, so one passes only while nothing runs.
    if (sim.busy === 0) this.#days++;
    const process = new Process(sim, "compactor");
    process.onDeath = sim.beginWork();
    const now = sim.now + this.#days * DAY_MS;
    compact({ table: faultyTable(sim, process, this.#table), clock: { ...process.clock, now: () => now } }, scope)
      .catch((error) => error.message.includes(INJECTED) || sim.fail(error))
      .finally(process.onDeath);
  }
}

async function compact(store, scope) {
  const journal = new Journal(store, scope);
  await journal.catchUp();
  if (journal.snapshot.seq === 0) return;
  const pointer = await writeCheckpoint(store, scope, journal.snapshot);
  await deleteOlderCheckpoints(store.table, scope, pointer);
  const base = await keepForReplay(store, scope, pointer);
  if (base) await truncate(store.table, scope, base, () => true);
}
