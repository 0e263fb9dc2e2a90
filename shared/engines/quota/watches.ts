import type { Facts, Watch } from "#contract/engine.ts";
import { adapters } from "./jobs/adapters.ts";
import { definitionsToWatch } from "./queues/uninstall.ts";
import { type Dialect, dialectOf, dialects, watchesIn } from "./versions/dialect.ts";

export const schemas = [...new Set(dialects.flatMap(withJobs).map(({ schema }) => schema))];

export function watches(facts: Facts): Watch[] {
  return [...withJobs(dialectOf(facts)), ...definitionsToWatch(facts)];
}

function withJobs(dialect: Dialect): Watch[] {
  return [...watchesIn(dialect), ...adapters.map(({ watch }) => watch)];
}
