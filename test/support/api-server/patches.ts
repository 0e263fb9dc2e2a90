import { isDeepStrictEqual } from "node:util";
import { isRecord, parseJson, stringifyJson } from "#util/json.ts";

/** The lists that merge element by element, and the field that identifies an element. */
const MERGE_KEYS = {
  conditions: "type",
  admissionChecks: "name",
  containers: "name",
  env: "name",
  ownerReferences: "uid",
};

export const asJson = (value) => parseJson(stringifyJson(value));

export function mergePatch(target, patch) {
  if (!isRecord(patch)) return patch;
  const merged = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** A strategic merge patch. Of its directives it obeys only `$patch: delete`. */
export function strategicMerge(live, patch, field = "") {
  const key = MERGE_KEYS[field];
  if (key && Array.isArray(patch)) return mergeList(live ?? [], patch, key);
  if (!isRecord(patch)) return patch;
  const merged = { ...(isRecord(live) && live) };
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete merged[name];
    else if (!name.startsWith("$")) merged[name] = strategicMerge(merged[name], value, name);
  }
  return merged;
}

function mergeList(live, patch, key) {
  const merged = new Map(live.map((item) => [item[key], item]));
  for (const item of patch) {
    if (item.$patch === "delete") merged.delete(item[key]);
    else merged.set(item[key], strategicMerge(merged.get(item[key]), item));
  }
  return [...merged.values()];
}

/** A forced apply. What the manager applied last and now leaves out goes, unless somebody has changed it since. */
export function serverSideApply(live, last, next) {
  return strategicMerge(withoutDropped(live, last, next), next);
}

function withoutDropped(live, last, next, field = "") {
  if (last === undefined) return live;
  if (next === undefined && isDeepStrictEqual(live, last)) return undefined;
  const key = MERGE_KEYS[field];
  if (key && Array.isArray(live)) {
    const twin = (list, item) => list?.find((other) => other[key] === item[key]);
    return live.flatMap((item) => withoutDropped(item, twin(last, item), twin(next, item)) ?? []);
  }
  if (!isRecord(live) || !isRecord(last)) return live;
  const kept = Object.entries(live).map(([name, value]) => [
    name,
    withoutDropped(value, last[name], next?.[name], name),
  ]);
  return Object.fromEntries(kept.filter(([, value]) => value !== undefined));
}
