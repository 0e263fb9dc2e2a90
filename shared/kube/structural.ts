import * as z from "zod";
import { describePath } from "#util/errors.ts";
import { type Fields, isRecord, own } from "#util/json.ts";
import { type FieldError, forbidden, invalid, required, unsupported } from "./field-errors.ts";

/** As much of a custom resource's OpenAPI schema as defaults and the plainest checks need. */
export const Structure = z.object({
  type: z.string().optional(),
  default: z.unknown().optional(),
  nullable: z.boolean().optional(),
  enum: z.array(z.unknown()).optional(),
  required: z.array(z.string()).optional(),
  "x-kubernetes-preserve-unknown-fields": z.boolean().optional(),
  get properties() {
    return z.record(z.string(), Structure).optional();
  },
  get additionalProperties() {
    return z.union([Structure, z.boolean()]).optional();
  },
  get items() {
    return Structure.optional();
  },
});
export type Structure = z.infer<typeof Structure>;

const TYPES: Record<string, (value: unknown) => boolean> = {
  object: isRecord,
  array: Array.isArray,
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  integer: (value) => Number.isInteger(value) || typeof value === "bigint",
  number: (value) => typeof value === "number" || typeof value === "bigint",
};

type Path = readonly PropertyKey[];

/** The object with its defaults, and what is wrong with its fields' names, types and choices. */
export function conform(structure: Structure, object: Fields): { object: Fields; problems: FieldError[] } {
  const problems: FieldError[] = [];
  return { object: conformMap(structure, object, [], problems), problems };
}

function conformValue(structure: Structure, value: unknown, path: Path, problems: FieldError[]): unknown {
  const { type = "", enum: choices, items = {} } = structure;
  if (value === null) return value;
  if (own(TYPES, type)?.(value) === false) {
    problems.push(invalid(describePath(path), undefined, `must be of type ${type}`));
    return value;
  }
  if (typeof value === "string" && choices?.includes(value) === false) {
    problems.push(unsupported(describePath(path), value, choices.map(String)));
  }
  if (Array.isArray(value)) return value.map((item, index) => conformValue(items, item, [...path, index], problems));
  return isRecord(value) ? conformMap(structure, value, path, problems) : value;
}

function conformMap(structure: Structure, map: Fields, path: Path, problems: FieldError[]): Fields {
  const { properties, additionalProperties: others } = structure;
  const isOpen = !properties || others === true || structure["x-kubernetes-preserve-unknown-fields"];
  const fields = new Map(Object.entries(map));
  for (const [name, { nullable, default: fallback }] of Object.entries(properties ?? {})) {
    if (fields.get(name) === null && !nullable) fields.delete(name);
    if (fields.get(name) === undefined && fallback !== undefined) fields.set(name, fallback);
  }
  for (const name of structure.required ?? []) {
    if (!fields.has(name)) problems.push(required(describePath([...path, name]), "give it a value"));
  }
  for (const [name, value] of fields) {
    const inner = own(properties ?? {}, name) ?? (typeof others === "object" ? others : undefined);
    if (inner) fields.set(name, conformValue(inner, value, [...path, name], problems));
    else if (!isOpen) problems.push(forbidden(describePath([...path, name]), "unknown field"));
  }
  return Object.fromEntries(fields);
}
