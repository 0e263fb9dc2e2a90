import type { Facts, SavedTask, TaskResult } from "#contract/engine.ts";
import { readObjectRef, readTaskKey } from "#journal/names.ts";
import type { TaskState } from "#journal/records.ts";
import type { Snapshot } from "#journal/snapshot.ts";

// The journal and its checkpoints store a task's progress in the field `memo`.

export function storedResult({ progress, ...rest }: TaskResult): TaskState {
  return { memo: progress, ...rest };
}

export function savedProgressIn({ tasks }: Snapshot): Facts["savedProgress"] {
  return {
    keys: () => tasks.keys(),
    get(key) {
      const state = tasks.get(key);
      return state && new StoredTask(key, state);
    },
  };
}

/** A class, so that the key is read only for the few callers that ask for the target. */
class StoredTask implements SavedTask {
  readonly progress: SavedTask["progress"];
  readonly wakeAt: number | undefined;
  readonly #key: string;

  constructor(key: string, { memo, wakeAt }: TaskState) {
    this.progress = memo;
    this.wakeAt = wakeAt;
    this.#key = key;
  }

  get target() {
    return readObjectRef(readTaskKey(this.#key));
  }
}
