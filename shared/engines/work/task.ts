import type { Io, TaskResult } from "#contract/engine.ts";
import type { ObjectName } from "#kube/object.ts";
import { Client } from "./client.ts";
import type { Known } from "./known.ts";
import type { Memo } from "./memo.ts";
import { Ledger } from "./visit/ledger.ts";
import { visitWork } from "./visit/run.ts";
import { firstWishes } from "./visit/wishes.ts";

/** Visits one Work. In `observe` mode the writes that it holds back become its notes. */
export async function runVisit(io: Io, name: ObjectName, memo: Memo | undefined, known: Known): Promise<TaskResult> {
  const client = new Client(io, known.isObserving);
  const result = await visitWork(client, new Ledger(client, name, memo, known), name);
  const notes = [...(result.notes ?? []), ...firstWishes(client.wishes)];
  return notes.length > 0 ? { ...result, notes } : result;
}
