import { type Fields, isRecord, type JsonObject } from "#util/json.ts";

const TIMESTAMP = "lastTransitionTime";

/** Deep equality in which a transition time alone is no difference, and an undefined field is a missing one. */
export function sameContent(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => sameContent(item, b[index]));
  }
  if (!isRecord(a) || !isRecord(b)) return false;
  const agrees = (key: string) => key === TIMESTAMP || sameContent(a[key], b[key]);
  return Object.keys(a).every(agrees) && Object.keys(b).every((key) => key in a || agrees(key));
}

export function withoutTimestamps(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutTimestamps);
  if (!isRecord(value)) return value;
  const kept = Object.entries(value).filter(([key]) => key !== TIMESTAMP);
  return Object.fromEntries(kept.map(([key, field]) => [key, withoutTimestamps(field)]));
}

/** Whether a merge patch leaves the object as it is. A removal is always a change: a fact may just omit the field. */
export function changesNothing(object: unknown, patch: unknown): boolean {
  if (!isRecord(patch)) return patch !== null && sameContent(object, patch);
  if (!isRecord(object)) return false;
  return Object.entries(patch).every(([key, value]) => value === undefined || changesNothing(object[key], value));
}

/** The JSON merge patch that turns one object into the other. */
export function mergePatch(before: JsonObject, after: JsonObject): JsonObject;
export function mergePatch(before: Fields, after: Fields): Fields;
export function mergePatch(before: Fields, after: Fields): Fields {
  const changed = Object.keys({ ...before, ...after }).filter((key) => !sameContent(before[key], after[key]));
  return Object.fromEntries(
    changed.map((key) => {
      const [old, value] = [before[key], after[key]];
      return [key, isRecord(old) && isRecord(value) ? mergePatch(old, value) : (value ?? null)];
    }),
  );
}
