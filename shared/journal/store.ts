export interface Key {
  pk: string;
  sk: string;
}

export type Attributes = Record<string, string | number | Uint8Array>;

/** What a write requires of the stored item. `undefined` requires the attribute to be missing. */
export type Expected = Record<string, string | number | undefined>;

export interface Range {
  pk: string;
  /** Both bounds are inclusive, and at most one is given. */
  from?: string;
  upTo?: string;
  newestFirst?: boolean;
  pageSize?: number;
}

/** Consistent reads and single-item conditional writes. A write returns false where its condition failed. */
export interface Table {
  get(key: Key): Promise<Attributes | undefined>;
  query(range: Range): AsyncIterable<Attributes>;
  put(key: Key, attributes: Attributes, expected?: Expected): Promise<boolean>;
  update(key: Key, attributes: Attributes, expected?: Expected): Promise<boolean>;
  delete(key: Key, expected?: Expected): Promise<boolean>;
}

export interface Clock {
  now(): number;
  /** Ends early, without an error, when the signal aborts. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

/** Ordinary clocks differ by less. */
const CLOCK_SKEW_MS = 1000;

/** Returns 0 for a stored time that is too far ahead to be right, since only a fast clock can have written it. */
export function unlessFromFastClock(time: number, now: number, maxAheadMs = 0): number {
  return time > now + maxAheadMs + CLOCK_SKEW_MS ? 0 : time;
}

export interface Store {
  table: Table;
  clock: Clock;
}

/** Padded, so that sort keys order as numbers do. */
export function sortable(number: number): string {
  return String(number).padStart(16, "0");
}
