import { goJson } from "#util/go-json.ts";
import { type Fields, isRecord, own } from "#util/json.ts";
import { sameContent } from "./content.ts";
import { listAt, mapAt, valueAt } from "./field-paths.ts";
import type { Resource } from "./object.ts";
import { type Rule, ruleOf, typeOf } from "./patch.ts";

interface Sides<T> {
  /** What was applied before. */
  last: T;
  want: T;
  live: T;
}

type Patch = [field: string, value: unknown][];

/**
 * The patch that removes what is in `last` but not in `want`, sets what is in `want`, and keeps the rest of `live`.
 * A built-in kind takes a strategic merge patch. Any other takes a JSON merge patch, which replaces every list whole.
 * Undefined where there is nothing to change.
 */
export function threeWayPatch(
  resource: Pick<Resource, "apiVersion" | "kind">,
  sides: Sides<Fields>,
): { verb: "merge" | "strategic-merge"; body: Fields } | undefined {
  const type = typeOf(resource);
  const patch = diffMaps(keepOthersMetadata(sides, type !== undefined), { type });
  return patch.length > 0 ? { verb: type ? "strategic-merge" : "merge", body: Object.fromEntries(patch) } : undefined;
}

/** Other controllers' labels and finalizers would otherwise go with the last of ours, or with a list sent whole. */
function keepOthersMetadata({ last, want, live }: Sides<Fields>, isBuiltIn: boolean): Sides<Fields> {
  const metadata = { ...mapAt(want, "metadata") };
  if (isRecord(valueAt(last, "metadata", "labels"))) metadata.labels ??= {};
  const finalizersOf = (object: Fields) => listAt(object, "metadata", "finalizers");
  const [before, wanted, present] = [finalizersOf(last), finalizersOf(want), finalizersOf(live)];
  if (before.length > 0) metadata.finalizers ??= [];
  if (!isBuiltIn && metadata.finalizers) {
    const kept = present.filter((one) => wanted.includes(one) || !before.includes(one));
    metadata.finalizers = [...new Set([...kept, ...wanted])];
  }
  return { last, want: isRecord(want.metadata) ? { ...want, metadata } : want, live };
}

function diffMaps({ last, want, live }: Sides<Fields>, { type, strategy }: Rule): Patch {
  const removed = Object.keys(last).filter((field) => !Object.hasOwn(want, field) && Object.hasOwn(live, field));
  const patch: Patch = removed.map((field) => [field, null]);
  for (const field of Object.keys(want)) {
    const sides = { last: own(last, field), want: want[field], live: own(live, field) };
    patch.push(...diffField(field, sides, ruleOf(type, field)));
  }
  if (!strategy?.includes("retainKeys")) return patch;

  // This is what clears one member of a union, such as a defaulted `rollingUpdate`, when another is chosen.
  const retained = Object.keys(want).filter((field) => want[field] !== null);
  const isNeeded = patch.length > 0 || Object.keys(live).some((field) => !Object.hasOwn(want, field));
  return retained.length > 0 && isNeeded ? [...patch, ["$retainKeys", retained.sort()]] : patch;
}

function diffField(field: string, { last, want, live }: Sides<unknown>, rule: Rule): Patch {
  if (isRecord(want) && isRecord(live) && rule.strategy !== "replace") {
    const patch = diffMaps({ last: isRecord(last) ? last : {}, want, live }, rule);
    return patch.length > 0 ? [[field, Object.fromEntries(patch)]] : [];
  }
  if (Array.isArray(want) && Array.isArray(live) && rule.strategy?.includes("merge")) {
    const lists: Sides<unknown[]> = { last: Array.isArray(last) ? last : [], want, live };
    const { key } = rule;
    if (!key) return diffSets(field, lists);
    // An element with no key is sent as it is, for the server to refuse.
    if (want.every((item) => isRecord(item) && key in item)) return diffKeyedLists(field, lists, { ...rule, key });
  }
  return goJson(want) === goJson(live) ? [] : [[field, want]];
}

function diffSets(field: string, { last, want, live }: Sides<unknown[]>): Patch {
  const added = want.filter((value) => !live.includes(value));
  const removed = last.filter((value) => !want.includes(value) && live.includes(value));
  const patch: Patch = [];
  if (added.length > 0) patch.push([field, added]);
  if (removed.length > 0) patch.push([`$deleteFromPrimitiveList/${field}`, removed]);
  if (!sameContent(want, live)) patch.push([`$setElementOrder/${field}`, want]);
  return patch;
}

function diffKeyedLists(field: string, lists: Sides<unknown[]>, rule: Rule & { key: string }): Patch {
  const { key } = rule;
  const [last, want, live] = [byKey(lists.last, key), byKey(lists.want, key), byKey(lists.live, key)];
  const keyOf = (item: Fields) => ({ [key]: item[key] });

  const changes: Fields[] = [];
  for (const [id, item] of want) {
    const current = live.get(id);
    const patch = current && diffMaps({ last: last.get(id) ?? {}, want: item, live: current }, rule);
    if (!patch) changes.push(item);
    else if (patch.length > 0) changes.push({ ...Object.fromEntries(patch), ...keyOf(item) });
  }
  for (const [id, item] of last) if (!want.has(id) && live.has(id)) changes.push({ ...keyOf(item), $patch: "delete" });

  const isInOrder = sameContent(
    [...want.keys()],
    [...live.keys()].filter((id) => want.has(id)),
  );
  if (changes.length === 0 && isInOrder) return [];
  // The server takes elements with the same key for one, such as port 53 over TCP and over UDP.
  const repeatsKey = (items: Map<string, Fields>) =>
    new Set([...items.values()].map((item) => goJson(item[key]))).size < items.size;
  if (repeatsKey(want) || repeatsKey(live)) return [[field, [...want.values(), { $patch: "replace" }]]];
  const order: Patch = [[`$setElementOrder/${field}`, [...want.values()].map(keyOf)]];
  return changes.length > 0 ? [[field, changes], ...order] : order;
}

/** Each element under its key and the count of earlier ones with that key, so that the n-th pairs with the n-th. */
function byKey(list: unknown[], key: string): Map<string, Fields> {
  const counts = new Map<string, number>();
  const elements = new Map<string, Fields>();
  for (const item of list.filter(isRecord)) {
    const value = goJson(item[key]);
    const earlier = counts.get(value) ?? 0;
    counts.set(value, earlier + 1);
    elements.set(`${earlier} ${value}`, item);
  }
  return elements;
}
