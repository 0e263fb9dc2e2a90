import type { Io, TaskResult } from "#contract/engine.ts";
import type { ObjectName } from "#kube/object.ts";
import { openClient } from "./client.ts";
import type { Known } from "./known.ts";
import type { Progress } from "./progress.ts";
import { Ledger } from "./visit/ledger.ts";
import { visitWork } from "./visit/run.ts";
import { firstWithheld } from "./visit/withheld.ts";

/** Visits one Work. In `observe` mode the writes that it holds back become its notes. */
export async function runVisit(
  io: Io,
  name: ObjectName,
  progress: Progress | undefined,
  known: Known,
): Promise<TaskResult> {
  const client = openClient(io, known.isObserving);
  const ledger = new Ledger(client, name, progress, known);
  const result = await visitWork(client, ledger, name).catch(async (error: unknown) => {
    // A visit that was overtaken may have created an object that later ones have forgotten. Its own progress follows it.
    if (progress && client.hasSentCreation) await io.saveProgress(progress);
    throw error;
  });
  const notes = [...(result.notes ?? []), ...firstWithheld(client.withheld)];
  return notes.length > 0 ? { ...result, notes } : result;
}
