/**
 * By identity, what left a list and what entered it. An item that moved may count as both. Runs that the two lists
 * share cost one comparison an item, where a set of them all would cost a hash.
 */
export function differenceOf<T>(before: readonly T[], after: readonly T[]): { removed: T[]; added: T[] } {
  if (before.length === 0) return { removed: [], added: [...after] };
  const removed: T[] = [];
  const added: T[] = [];
  for (let from = 0, to = 0; from < before.length || to < after.length; from++, to++) {
    if (before[from] === after[to]) continue;
    const [left, entered] = nextShared(before, from, after, to);
    for (let index = 0; index < left; index++) removed.push(before[from++] as T);
    for (let index = 0; index < entered; index++) added.push(after[to++] as T);
  }
  return { removed, added };
}

/** How many items of each list added before the next that they share, or before their ends. */
function nextShared<T>(before: readonly T[], from: number, after: readonly T[], to: number): [number, number] {
  const [old, fresh] = [new Map<T | undefined, number>(), new Map<T | undefined, number>()];
  for (let step = 0; from + step < before.length || to + step < after.length; step++) {
    const [a, b] = [before[from + step], after[to + step]];
    if (a !== undefined) old.set(a, step);
    if (b !== undefined) fresh.set(b, step);
    const [left, entered] = [old.get(b), fresh.get(a)];
    if (left !== undefined) return [left, step];
    if (entered !== undefined) return [step, entered];
  }
  return [Math.max(0, before.length - from), Math.max(0, after.length - to)];
}
