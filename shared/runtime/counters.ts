import type { Engine } from "#contract/engine.ts";
import type { Family, Sample } from "#contract/reporting.ts";
import type { Counting } from "#journal/fold.ts";
import { pluralOf, readSeries, seriesOf } from "#journal/names.ts";
import type { Snapshot } from "#journal/snapshot.ts";
import { defaultController } from "#runtime/scopes.ts";

export const WRITES_TOTAL = "tender_writes_total";
export const FAILED_WRITES_TOTAL = "tender_failed_writes_total";

/** A histogram is stored as its sum and, under `le`, the count of each bucket alone. */
export function countingFor(engine: Engine): Counting {
  const metrics = defaultController(engine).reporting?.metrics;
  return function* (record, before) {
    if (record.type === "outcome" && record.status !== undefined) {
      yield [seriesOf(WRITES_TOTAL, {}), 1];
      if (record.failure !== undefined) yield [seriesOf(FAILED_WRITES_TOTAL, { code: String(record.status) }), 1];
    }
    // What a list finds for the first time may have happened at any time.
    if (record.type !== "change" || !record.fact || !metrics?.counts || (record.list && !before)) return;
    const plural = pluralOf(record.watch);
    for (const { name, labels, value } of metrics.counts({ plural, before, after: record.fact })) {
      yield [seriesOf(name, labels), value];
      const buckets = metrics.families.find((family) => family.name === name)?.buckets;
      if (buckets) yield [seriesOf(name, { ...labels, le: boundOf(buckets, value) }), 1];
    }
  };
}

export function countersOf({ counters }: Snapshot): Sample[] {
  return [...counters].map(([series, value]) => ({ ...readSeries(series), value }));
}

function boundOf(buckets: NonNullable<Family["buckets"]>, value: number): string {
  return String(buckets.find((bound) => value <= bound) ?? "+Inf");
}
