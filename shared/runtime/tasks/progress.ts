import type { Facts, TaskResult } from "#contract/engine.ts";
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
      return state && { progress: state.memo, wakeAt: state.wakeAt };
    },
  };
}
