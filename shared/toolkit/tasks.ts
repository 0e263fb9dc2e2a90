import type * as z from "zod";
import type { Facts, Task } from "#contract/engine.ts";
import { Cache } from "#util/cache.ts";
import type { Json } from "#util/json.ts";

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
