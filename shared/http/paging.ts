import * as z from "zod";

export const MAX_PAGE = 5000;
/** Lambda refuses a reply of over 6 MB. */
export const MAX_PAGE_CHARACTERS = 2_000_000;

export const Name = z.string().min(1).max(512);

export const Paging = z.object({
  limit: z.coerce.number<number>().int().min(1).max(MAX_PAGE).default(500),
  /** The `continue` of the page before. */
  continue: z.string().max(100_000).optional(),
});
export type Paging = z.infer<typeof Paging>;

/** The next items of a list that is sorted by key. A key, unlike an offset, stays right while the list changes. */
export function pageOf<T>(sorted: readonly T[], keyOf: (item: T) => string, paging: Paging) {
  const after = Buffer.from(paging.continue ?? "", "base64url").toString();
  const rest = sorted.filter((item) => keyOf(item) > after);
  const items: T[] = [];
  let characters = 0;
  for (const item of rest) {
    if (items.length === paging.limit || characters > MAX_PAGE_CHARACTERS) break;
    characters += JSON.stringify(item).length;
    items.push(item);
  }
  const last = items.length < rest.length ? items.at(-1) : undefined;
  return { items, continue: last === undefined ? undefined : Buffer.from(keyOf(last)).toString("base64url") };
}
