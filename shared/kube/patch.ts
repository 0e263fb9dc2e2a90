import { type Fields, isRecord, own } from "#util/json.ts";
import table from "./merge-keys.json" with { type: "json" };
import type { Resource } from "./object.ts";

/** How the API server merges one field of a built-in kind, and the `type` that has the rules for what is inside it. */
export interface Rule {
  type?: string;
  strategy?: string;
  key?: string;
}

const KINDS: Record<string, string> = table.kinds;
const TYPES: Record<string, Record<string, Rule>> = table.types;

/** Undefined for a kind that is not built in. */
export function typeOf({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): string | undefined {
  return KINDS[`${apiVersion} ${kind}`];
}

export function ruleOf(type: string | undefined, field: string): Rule {
  return own(TYPES[type ?? ""] ?? {}, field) ?? {};
}

const DIRECTIVE = /^\$(patch$|retainKeys$|setElementOrder\/|deleteFromPrimitiveList\/)/;
const BY_TYPE: Rule = { strategy: "merge", key: "type" };

type Rules = (type: string | undefined, field: string) => Rule;

const RULES: Record<"merge" | "strategic-merge" | "apply", Rules> = {
  merge: () => ({}),
  "strategic-merge": ruleOf,
  apply: (type, field) => (field === "conditions" ? BY_TYPE : ruleOf(type, field)),
};

/** What the API server makes of a patch. It knows no field managers, so a server-side apply removes nothing. */
export function patched(
  resource: Pick<Resource, "apiVersion" | "kind">,
  object: Fields,
  { verb, body }: { verb: keyof typeof RULES; body: Fields },
): Fields {
  return mergeMaps(object, body, typeOf(resource), RULES[verb]);
}

function mergeMaps(object: Fields, patch: Fields, type: string | undefined, rules: Rules): Fields {
  const merged = new Map(Object.entries(object));
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) merged.delete(field);
    else if (value !== undefined && !DIRECTIVE.test(field)) {
      merged.set(field, mergeField(merged.get(field), value, rules(type, field), rules));
    }
  }
  for (const [directive, list] of Object.entries(patch)) {
    if (DIRECTIVE.test(directive) && Array.isArray(list))
      applyDirective(merged, directive, list, (field) => rules(type, field));
  }
  return Object.fromEntries(merged);
}

function mergeField(old: unknown, value: unknown, rule: Rule, rules: Rules): unknown {
  if (isRecord(value))
    return mergeMaps(isRecord(old) && rule.strategy !== "replace" ? old : {}, value, rule.type, rules);
  if (!Array.isArray(value) || !rule.strategy?.includes("merge")) return value;
  const list: unknown[] = Array.isArray(old) ? old : [];
  const { key } = rule;
  if (!key) return [...new Set(list.concat(value))];

  const items = value.filter(isRecord);
  if (items.some(({ $patch }) => $patch === "replace")) return items.filter(({ $patch }) => !$patch);
  const merged = list.filter(isRecord);
  for (const item of items) {
    const index = merged.findIndex((other) => other[key] === item[key]);
    const next = item.$patch === "delete" ? [] : [mergeMaps(merged[index] ?? {}, item, rule.type, rules)];
    merged.splice(index < 0 ? merged.length : index, 1, ...next);
  }
  return merged;
}

function applyDirective(
  merged: Map<string, unknown>,
  directive: string,
  list: unknown[],
  ruleFor: (field: string) => Rule,
) {
  const [name, field = ""] = directive.split("/");
  const current = merged.get(field);
  if (name === "$retainKeys") {
    for (const key of merged.keys()) if (!list.includes(key)) merged.delete(key);
  } else if (Array.isArray(current)) {
    const { key = "" } = ruleFor(field);
    const idOf = (item: unknown) => (isRecord(item) ? item[key] : item);
    const places = new Map(list.map((item, place) => [idOf(item), place]));
    const placeOf = (item: unknown) => places.get(idOf(item)) ?? list.length;
    const next =
      name === "$setElementOrder"
        ? current.toSorted((a, b) => placeOf(a) - placeOf(b))
        : current.filter((item) => !places.has(item));
    merged.set(field, next);
  }
}
