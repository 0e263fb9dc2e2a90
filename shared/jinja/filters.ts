import { type Exact, isMap } from "#engines/sync/manifests/exact.ts";
import { Flaw } from "#engines/sync/manifests/flaw.ts";
import { pythonJson } from "#engines/sync/manifests/python.ts";
import type { Run } from "./frame.ts";
import { itemOf, sliceOf } from "./members.ts";
import { OPERATORS } from "./operators.ts";
import { type Filter, SCALAR_FILTERS } from "./scalar-filters.ts";
import { join } from "./strings.ts";
import { passes } from "./tests.ts";
import {
  type Arguments,
  bind,
  compare,
  data,
  entriesOf,
  isTrue,
  itemsOf,
  lookUp,
  map,
  string,
  text,
  Undefined,
  type Value,
} from "./values.ts";

/** Reads an `attribute` argument such as `"cluster.name"` from an item. Without one, it gives the item. */
function reach(run: Run, item: Exact, attribute: Exact): Value {
  const steps = attribute === null ? [] : run.weigh(text(attribute)).split(".");
  return steps.reduce<Value>(
    (value, step) => itemOf(run, value, /^\d+$/.test(step) ? Number(step) : step),
    run.follow(item),
  );
}

/** Each item with what it is ordered by. Jinja ignores case unless it is told not to. */
function keyed(run: Run, items: readonly Exact[], by: { attribute: Exact; case_sensitive: Exact }) {
  return items.map((item) => {
    const key = data(reach(run, item, by.attribute));
    return { item, key: typeof key === "string" && !isTrue(by.case_sensitive) ? key.toLowerCase() : key };
  });
}

function sorted(run: Run, items: readonly Exact[], by: { attribute: Exact; case_sensitive: Exact; reverse: Exact }) {
  const direction = isTrue(by.reverse) ? -1 : 1;
  return keyed(run, items, by)
    .sort((a, b) => direction * compare(a.key, b.key))
    .map(({ item }) => item);
}

const endOf = (run: Run, items: readonly Exact[], index: number) =>
  items.length > 0 ? run.follow(items.at(index) ?? null) : new Undefined("an item of an empty list");

const extreme =
  (reverse: boolean): Filter =>
  (value, given, run) =>
    endOf(run, sorted(run, itemsOf(value), { ...bind(given, { case_sensitive: false, attribute: null }), reverse }), 0);

const selecting =
  (wanted: boolean, byAttribute: boolean): Filter =>
  (value, { positional }, run) => {
    const [attribute = null, test, other = null] = byAttribute ? positional : [null, ...positional];
    return itemsOf(value).filter((item) => {
      const subject = reach(run, item, data(attribute));
      return wanted === (test === undefined ? isTrue(subject) : passes(text(test), subject, run.weigh(other)));
    });
  };

const length: Filter = (value) => itemsOf(value).length;

const FILTERS: Record<string, Filter> = {
  ...SCALAR_FILTERS,
  count: length,
  dictsort(value, given, run) {
    const { by, ...order } = bind(given, { case_sensitive: false, by: "key", reverse: false });
    return sorted(run, entriesOf(map(value)), { ...order, attribute: by === "value" ? 1 : 0 });
  },
  first: (value, _given, run) => endOf(run, itemsOf(value), 0),
  items: (value) => entriesOf(map(value)),
  join(value, given, run) {
    const { d, attribute } = bind(given, { d: "", attribute: null });
    return join(
      itemsOf(value).map((item) => text(reach(run, item, attribute))),
      text(d),
    );
  },
  last: (value, _given, run) => endOf(run, itemsOf(value), -1),
  length,
  list: (value) => [...itemsOf(value)],
  map(value, given, run) {
    const [name, ...positional] = given.positional;
    if (name !== undefined) {
      return itemsOf(value).map((item) => data(applyFilter(run, string(data(name)), item, { ...given, positional })));
    }
    const { attribute, default: fallback } = bind(given, { attribute: null, default: null });
    return itemsOf(value).map((item) => {
      const found = reach(run, item, attribute);
      return found instanceof Undefined && fallback !== null ? fallback : data(found);
    });
  },
  max: extreme(true),
  min: extreme(false),
  reject: selecting(false, false),
  rejectattr: selecting(false, true),
  reverse: (value) => sliceOf(isMap(value) ? itemsOf(value) : value, [null, null, -1]),
  select: selecting(true, false),
  selectattr: selecting(true, true),
  sort: (value, given, run) =>
    sorted(run, itemsOf(value), bind(given, { reverse: false, case_sensitive: false, attribute: null })),
  sum(value, given, run) {
    const { attribute, start } = bind(given, { attribute: null, start: 0 });
    return itemsOf(value).reduce(
      (sum, item) => run.weigh(OPERATORS["+"](sum, data(reach(run, item, attribute)))),
      start,
    );
  },
  unique(value, given, run) {
    const seen = new Set<string>();
    return keyed(run, itemsOf(value), bind(given, { case_sensitive: false, attribute: null }))
      .filter(({ key }) => !seen.has(pythonJson(key)) && seen.add(pythonJson(key)))
      .map(({ item }) => item);
  },
};

/** `value | name(…)` */
export function applyFilter(run: Run, name: string, value: Value, given: Arguments): Value {
  if (name === "default" || name === "d") return orDefault(value, given);
  const filter = lookUp(FILTERS, name);
  if (!filter) throw new Flaw("a filter is not supported", { detail: name });
  return run.weigh(filter(run.weigh(data(value)), given, run));
}

/** The fallback may be undefined too, as in `a | default(b) | default(c)`. */
function orDefault(value: Value, { positional, named }: Arguments): Value {
  const [fallback = named.get("default_value") ?? "", whenFalse = named.get("boolean") ?? false] = positional;
  return value instanceof Undefined || (isTrue(whenFalse) && !isTrue(value)) ? fallback : value;
}
