/** Something may be repaired this often in a row, and from then on once in each pause. */
export const FREE_REPAIRS = 10;
export const REPAIR_PAUSE_MS = 5000;

/** Each repair moves a mark on by one pause, so the mark runs ahead of the clock only in a fight. */
export function markRepair(now: number, mark = 0): number {
  return Math.max(now, mark) + REPAIR_PAUSE_MS;
}

export function nextRepairAt(mark = 0): number {
  return mark - (FREE_REPAIRS - 1) * REPAIR_PAUSE_MS;
}

/** What fails is tried again after half as long as it has been failing, within these bounds. */
export function retryAt(now: number, failingSince: number, waitMs: { least: number; most: number }): number {
  return now + Math.max(waitMs.least, Math.min((now - failingSince) / 2, waitMs.most));
}

/** Undefined where none will ever come. */
export function earliest(times: readonly (number | undefined)[]): number | undefined {
  const first = times.reduce<number>((soonest, time = Infinity) => Math.min(soonest, time), Infinity);
  return first === Infinity ? undefined : first;
}
