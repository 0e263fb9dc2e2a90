import { type Fields, isRecord } from "#util/json.ts";
import type { Adapter } from "./adapter.ts";

/** Of a whole job, or of a merge patch to one. */
export function saysSuspended({ suspendField }: Adapter, object: unknown): boolean {
  return suspendField.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), object) === true;
}

/** A whole job, or a merge patch to one, that also suspends or resumes it. */
export function withSuspend({ suspendField }: Adapter, suspend: boolean, object: Fields = {}): Fields {
  return withField(object, suspendField, suspend);
}

function withField(object: unknown, [key = "", ...rest]: readonly string[], value: unknown): Fields {
  const fields = isRecord(object) ? object : {};
  return { ...fields, [key]: rest.length > 0 ? withField(fields[key], rest, value) : value };
}
