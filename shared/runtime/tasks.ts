import { pathOf } from "#clusters/api.ts";
import { listAll } from "#clusters/list.ts";
import type { Io, Note, Task, TaskResult, Watch, Write } from "#engine";
import type { JournalRecord, ModeName } from "#journal/records.ts";
import { messageOf } from "#kube/errors.ts";
import { digest } from "#kube/json.ts";
import { describeObject } from "#kube/object.ts";
import { answerOf } from "./executor.ts";
import type { Run } from "./run.ts";

export function taskSubject({ key }: Task): string {
  return `Task/${key}`;
}

/** Equal for two runs that had the same reason and left the same memo, which is to say made no progress. */
export function taskHash({ reason }: Task, memo: TaskResult["memo"]): string {
  return digest([reason, memo]);
}

export function wantedNote({ resource, target, reason }: Write): Note {
  return { subject: describeObject(resource, target), reason: "Wanted", message: reason };
}

class EndedAtWrite extends Error {
  readonly write: Write;

  constructor(write: Write) {
    super("A task ends at its first write in observe mode.");
    this.write = write;
  }
}

/** A task that throws fails alone. It keeps what it left before, and backs off. */
export async function runTask(run: Run, watches: Watch[], task: Task, mode: ModeName): Promise<JournalRecord[]> {
  const records: JournalRecord[] = [];
  const left = () => run.journal.snapshot.tasks.get(task.key);
  let result: TaskResult | undefined;
  let failure: string | undefined;
  try {
    result = await task.run(ioFor(run, watches, task, mode, records));
  } catch (error) {
    if (error instanceof EndedAtWrite) result = { ...left(), notes: [wantedNote(error.write)] };
    else [result, failure] = [left(), messageOf(error)];
  }
  const hash = taskHash(task, result?.memo);
  return [
    ...records,
    { type: "task", key: task.key, ...result },
    { type: "outcome", subject: taskSubject(task), hash, reason: task.reason, failure },
  ];
}

function ioFor(run: Run, watches: Watch[], { key }: Task, mode: ModeName, records: JournalRecord[]): Io {
  const { api, executor, journal, ports, signal } = run;
  return {
    now: () => ports.clock.now(),
    async get(resource, name) {
      return answerOf(await api.send({ method: "GET", path: pathOf(resource, name), signal }), { resource });
    },
    async list(resource, where) {
      const answer = await listAll(api, { ...resource, ...where }, (object) => object, signal);
      return answer.ok ? { ok: true, value: answer.value.items } : answer;
    },
    dryRun: (write) => executor.dryRun(write),
    async write(write) {
      if (mode !== "active") throw new EndedAtWrite(write);
      const { answer, outcome, changes } = await executor.write(write, watches);
      records.push(...changes, outcome);
      return answer;
    },
    remember: (memo) =>
      journal.append([...records.splice(0), { type: "task", key, ...journal.snapshot.tasks.get(key), memo }]),
  };
}
