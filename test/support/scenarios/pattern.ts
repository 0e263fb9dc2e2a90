import { isRecord, stringifyJson } from "#util/json.ts";

const SHOWN_CHARACTERS = 600;

/** Why a value does not match a scenario's pattern, or undefined where it does. */
export function mismatch(pattern: unknown, value: unknown, path = ""): string | undefined {
  const unless = (matches: boolean) => (matches ? undefined : `${path}: want ${show(pattern)}, got ${show(value)}`);

  if (pattern === null || (Array.isArray(pattern) && pattern.length === 0)) return unless(isEmpty(value));
  if (Array.isArray(pattern)) {
    return unless(Array.isArray(value) && pattern.every((entry) => value.some((item) => !mismatch(entry, item))));
  }
  if (!isRecord(pattern)) return unless(pattern === value);
  if ("$regex" in pattern) return unless(typeof value === "string" && new RegExp(pattern.$regex as string).test(value));
  if ("$not" in pattern) return unless(mismatch(pattern.$not, value) !== undefined);
  if ("$exactly" in pattern) {
    const entries = pattern.$exactly as unknown[];
    if (!Array.isArray(value) || value.length !== entries.length) return unless(false);
    return entries.map((entry, index) => mismatch(entry, value[index], `${path}[${index}]`)).find(Boolean);
  }
  const fields = value ?? {};
  if (!isRecord(fields)) return unless(false);
  return Object.entries(pattern)
    .map(([key, field]) => mismatch(field, fields[key], `${path}.${key}`))
    .find(Boolean);
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0);
}

function show(value: unknown): string {
  return value === undefined ? "nothing" : stringifyJson(value).slice(0, SHOWN_CHARACTERS);
}
