import { type Fields, isRecord } from "#util/json.ts";
import { parseQuantity, Quantity } from "#kube/quantity.ts";
import type { Content, Difference, Live } from "../objects.ts";
import { asSent, clean } from "./desired.ts";
import { differences } from "./differences.ts";

/** The maps whose values the server rewrites in their canonical form. */
const QUANTITY_MAPS = new Set(["requests", "limits", "hard", "min", "max", "default", "defaultRequest", "capacity"]);

/** Guesses what a dry run would show, by laying the manifest's own fields over the object. */
export function ownDifferences(content: Content, live: Live): Difference[] {
  const { metadata, ...rest } = overlayMap(asSent(clean(content)), live, "");
  return differences({ ...rest, metadata: { ...live.metadata, ...(isRecord(metadata) && metadata) } }, live, content);
}

function overlay(want: unknown, live: unknown, field: string): unknown {
  // The server stores no null, and leaves most empty values out.
  if (want === null || (live === undefined && isEmpty(want))) return live;
  if (isRecord(want) && isRecord(live)) return overlayMap(want, live, field);
  return Array.isArray(want) && Array.isArray(live) ? overlayList(want, live) : want;
}

function overlayMap(want: Fields, live: Fields, field: string): Fields {
  const merged = new Map(Object.entries(live));
  for (const [key, value] of Object.entries(want)) {
    const isSame = QUANTITY_MAPS.has(field) && isSameQuantity(value, merged.get(key));
    if (!isSame) merged.set(key, overlay(value, merged.get(key), key));
  }
  return Object.fromEntries([...merged].filter(([, value]) => value !== undefined));
}

/** Elements with names are paired by them, so that an injected container or volume is no difference. */
function overlayList(want: unknown[], live: unknown[]): unknown[] {
  const [wanted, present] = [byName(want), byName(live)];
  if (!wanted || !present || want.length === 0) return want.map((item, index) => overlay(item, live[index], ""));
  const kept = [...present].map(([name, item]) => overlay(wanted.get(name) ?? null, item, ""));
  return [...kept, ...[...wanted].flatMap(([name, item]) => (present.has(name) ? [] : [item]))];
}

function byName(list: unknown[]): Map<string, Fields> | undefined {
  const named = new Map(
    list.filter(isRecord).flatMap((item) => (typeof item.name === "string" ? [[item.name, item]] : [])),
  );
  return named.size === list.length ? named : undefined;
}

function isEmpty(value: unknown): boolean {
  return Array.isArray(value) ? value.length === 0 : isRecord(value) ? Object.values(value).every(isEmpty) : !value;
}

function isSameQuantity(a: unknown, b: unknown): boolean {
  const [first, second] = [Quantity.safeParse(a).data, Quantity.safeParse(b).data];
  return first !== undefined && second !== undefined && parseQuantity(first) === parseQuantity(second);
}
