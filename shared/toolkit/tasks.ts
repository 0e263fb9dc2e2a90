import type * as z from "zod";
import type { Facts, Io, Task } from "#contract/engine.ts";
import type { Json } from "#util/json.ts";
import { Cache } from "#util/cache.ts";

const LANES = 8;

/** Parses each saved progress once. One that another release wrote in another shape reads as none. */
export function progressReader<Progress>(
  schema: z.ZodType<Progress>,
): (progress: Json | undefined) => Progress | undefined {
  const parsed = new Cache<Progress | undefined>();
  return (progress) =>
    typeof progress === "object" && progress !== null
      ? parsed.get(progress, [], () => schema.safeParse(progress).data)
      : undefined;
}

/** What a task left stays until it runs again, so this clears it for each key that is no longer in use. */
export function forgetOthers(
  { savedProgress }: Pick<Facts, "savedProgress">,
  keys: Iterable<string>,
  reason: string,
): Task[] {
  const inUse = new Set(keys);
  return [...savedProgress.keys()].flatMap((key) => {
    const saved = inUse.has(key) ? undefined : savedProgress.get(key);
    return saved ? { target: saved.target, key, reason, run: async () => ({}) } : [];
  });
}

/** A few items at a time. Answers false where time ran short before each had its turn. */
export async function inParallel<T>(
  io: Pick<Io, "isTimeShort">,
  items: readonly T[],
  handle: (item: T) => Promise<void>,
): Promise<boolean> {
  const waiting = items.values();
  let isFinished = true;
  const lane = async () => {
    for (const item of waiting) {
      if (io.isTimeShort()) isFinished = false;
      else await handle(item);
    }
  };
  // Nothing may still be under way when the task ends, or its writes would go unrecorded.
  const ends = await Promise.allSettled(Array.from({ length: LANES }, lane));
  for (const end of ends) if (end.status === "rejected") throw end.reason;
  return isFinished;
}
