import { duplicate, invalid, unsupported, violations } from "#kube/field-errors.ts";
import { LabelValue, QualifiedName } from "#kube/names.ts";
import { parseQuantity, Quantity } from "#kube/quantity.ts";
import type { Labels } from "#kube/selectors.ts";
import type { Taint, Toleration } from "#kube/taints.ts";
import { isRecord } from "#util/json.ts";
import type { Problems } from "./rules.ts";

const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const OPERATORS = ["Equal", "Exists"];
const RESOURCE_LISTS = new Set(["requests", "limits", "overhead", "resourceUsage"]);

export function* validateNotNegative(quantity: string | undefined, field: string): Problems {
  if (quantity && parseQuantity(quantity) < 0n) yield invalid(field, quantity, "must be greater than or equal to 0");
}

export function* validateLabels(labels: Labels | null | undefined, field: string): Problems {
  for (const [key, value] of Object.entries(labels ?? {})) {
    yield* violations(QualifiedName, key, field);
    yield* violations(LabelValue, value, field);
  }
}

/** An annotation's key follows the rules of a label's key, ignoring case. */
export function* validateAnnotations(annotations: Labels | null | undefined, field: string): Problems {
  for (const key of Object.keys(annotations ?? {})) yield* violations(QualifiedName, key.toLowerCase(), field);
}

export function* validateTaints(taints: readonly Taint[], field: string): Problems {
  const seen = new Set<string>();
  for (const [index, { key, value = "", effect }] of taints.entries()) {
    const at = `${field}[${index}]`;
    yield* violations(QualifiedName, key, `${at}.key`);
    yield* violations(LabelValue, value, `${at}.value`);
    if (!EFFECTS.includes(effect)) yield unsupported(`${at}.effect`, effect, EFFECTS);
    const pair = `${key}:${effect}`;
    if (seen.has(pair)) yield duplicate(at, pair, "taints must be unique by key and effect pair");
    seen.add(pair);
  }
}

export function* validateTolerations(tolerations: readonly Toleration[], field: string): Problems {
  for (const [index, { key, operator = "", value = "", effect = "", tolerationSeconds }] of tolerations.entries()) {
    const at = `${field}[${index}]`;
    if (key) yield* violations(QualifiedName, key, `${at}.key`);
    else if (operator !== "Exists") yield invalid(`${at}.operator`, operator, "must be Exists when `key` is empty");
    if (operator && !OPERATORS.includes(operator)) yield unsupported(`${at}.operator`, operator, OPERATORS);
    if (operator !== "Exists") yield* violations(LabelValue, value, `${at}.value`);
    else if (value) yield invalid(`${at}.value`, value, "must be empty when `operator` is 'Exists'");
    if (effect && !EFFECTS.includes(effect)) yield unsupported(`${at}.effect`, effect, EFFECTS);
    if (tolerationSeconds !== undefined && effect !== "NoExecute") {
      yield invalid(`${at}.effect`, effect, "must be 'NoExecute' when `tolerationSeconds` is set");
    }
  }
}

/** Prepares a value for comparison, since a typed client respells quantities and adds or drops empty fields. */
export function normalize(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => normalize(item)) : undefined;
  if (!isRecord(value)) return value ?? undefined;
  const entries = Object.entries(value)
    .map(([name, field]) => [name, RESOURCE_LISTS.has(key) ? amountOf(field) : normalize(field, name)] as const)
    .filter(([, field]) => field !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function amountOf(value: unknown): unknown {
  const { data: quantity } = Quantity.safeParse(value);
  return quantity === undefined ? value : parseQuantity(quantity);
}
