import type { Refusal } from "#contract/engine.ts";
import { type FieldPath, mapAt, valueAt } from "#kube/field-paths.ts";
import type { Fields } from "#util/json.ts";
import { MANAGER } from "../names.ts";
import type { Live, ManagedFields } from "../objects.ts";

// The server keeps what we create or patch apart from what we apply, and treats the two as different managers.

export function isManagedOnlyByUs({ metadata }: Live): boolean {
  return (metadata.managedFields ?? []).every(({ manager }) => manager === MANAGER || manager === "before-first-apply");
}

export function conflictsOnlyWithUs({ status, verbatim }: Refusal): boolean {
  const causes = status === 409 ? (verbatim?.causes ?? []) : [];
  return causes.length > 0 && causes.every((cause) => cause.startsWith(`conflict with "${MANAGER}"`));
}

/** Whether another manager has set the field, and we have not. It is false for a field inside a list. */
export function isHeldByOthers({ metadata: { managedFields = [] } }: Live, path: FieldPath): boolean {
  const keys = path.map((key) => `f:${key}`);
  const holders = managedFields.filter(({ fieldsV1 }) => valueAt(fieldsV1, ...keys) !== undefined);
  return holders.length > 0 && !holders.some(isOurs);
}

/** The object's managers with all of our entries as one `Apply` entry. Undefined where that is so already. */
export function foldedManagers({ kind, metadata: { managedFields = [] } }: Live): ManagedFields[] | undefined {
  const ours = managedFields.filter(isOurs);
  const held = ours.map((entry) => entry.fieldsV1 ?? {}).reduce(union, {});
  // Whoever applied `stringData` holds keys that no Secret has, and not those of `data` that came of them.
  const { "f:stringData": texts, ...others } = held;
  const holdsTexts = kind === "Secret" && texts !== undefined;
  if (!ours.some(isUpdate) && !holdsTexts) return undefined;
  const fieldsV1 = holdsTexts ? union(others, { "f:data": texts }) : held;
  const base = ours.find((entry) => !isUpdate(entry)) ?? ours[0];
  return [...managedFields.filter((entry) => !isOurs(entry)), { ...base, operation: "Apply", fieldsV1 }];
}

/** The hash leaves out finalizers and reserved labels and annotations, so it does not show that one was dropped. */
export function holdsDroppedKeys({ metadata: { managedFields = [] } }: Live, desired: Fields): boolean {
  const updates = managedFields.filter((entry) => isOurs(entry) && isUpdate(entry));
  return ["labels", "annotations", "finalizers"].some((field) => {
    const wanted = new Set([".", ...fieldKeys(mapAt(desired, "metadata")[field])]);
    const held = updates.flatMap(({ fieldsV1 }) => Object.keys(mapAt(fieldsV1, "f:metadata", `f:${field}`)));
    return held.some((key) => !wanted.has(key));
  });
}

/** How `fieldsV1` names the members of a set or a map. */
function fieldKeys(value: unknown): string[] {
  if (Array.isArray(value)) return value.map((member) => `v:${JSON.stringify(member)}`);
  return Object.keys(mapAt(value)).map((key) => `f:${key}`);
}

function isOurs({ manager, subresource }: ManagedFields): boolean {
  return manager === MANAGER && !subresource;
}

function isUpdate({ operation }: ManagedFields): boolean {
  return operation === "Update";
}

function union(a: Fields, b: Fields): Fields {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, union(mapAt(a, key), mapAt(b, key))]));
}
