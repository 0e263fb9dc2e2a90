import type { Facts, Watch } from "#contract/engine.ts";
import { integrations } from "./jobs/integrations.ts";
import { definitionsToWatch } from "./queues/finalizers.ts";
import { type KueueApi, kueueApiOf, kueueApis, watchesIn } from "./versions/kueue-api.ts";

export const schemas = [...new Set(kueueApis.flatMap(withJobs).map(({ schema }) => schema))];

export function watches(facts: Facts): Watch[] {
  return [...withJobs(kueueApiOf(facts)), ...definitionsToWatch(facts)];
}

function withJobs(api: KueueApi): Watch[] {
  return [...watchesIn(api), ...integrations.map(({ watch }) => watch)];
}
