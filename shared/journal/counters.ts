import { readSeries, seriesOf } from "./names.ts";
import type { Snapshot } from "./snapshot.ts";

/** Tenants choose some labels. A metric's first label, such as the queue, has a limit too, so a flood stays in its queue. */
const MAX_SERIES = 20_000;
const MAX_SERIES_OF_FIRST_LABEL = 100;
/** The limits are checked each time that the counters have grown by this many. */
const CHECK_EVERY = 250;

type Counters = Snapshot["counters"];

/** Adds the amounts. Past a limit, the series that have gone longest without a count are dropped. */
export function addToCounters(counters: Counters, amounts: readonly [series: string, amount: number][]): void {
  const before = counters.size;
  for (const [series, amount] of amounts) {
    const total = (counters.get(series) ?? 0) + amount;
    // Once there are enough for any to be dropped, the map is kept in the order of the last count.
    if (counters.size > MAX_SERIES_OF_FIRST_LABEL) counters.delete(series);
    counters.set(series, total);
  }
  if (Math.floor(counters.size / CHECK_EVERY) > Math.floor(before / CHECK_EVERY)) dropOldest(counters);
}

/** A histogram's sum and buckets count as one series, and go together. */
function dropOldest(counters: Counters): void {
  const kept = new Set<string>();
  const keptOfFirstLabel = new Map<string, number>();
  for (const series of [...counters.keys()].reverse()) {
    const { name, labels } = readSeries(series);
    const { le: _bucket, ...rest } = labels;
    const whole = seriesOf(name, rest);
    if (kept.has(whole)) continue;
    const group = `${name} ${Object.values(rest)[0]}`;
    const siblings = keptOfFirstLabel.get(group) ?? 0;
    if (kept.size < MAX_SERIES && siblings < MAX_SERIES_OF_FIRST_LABEL) {
      kept.add(whole);
      keptOfFirstLabel.set(group, siblings + 1);
    } else {
      counters.delete(series);
    }
  }
}
