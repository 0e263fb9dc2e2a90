import { fold } from "#journal/fold.ts";
import { emptySnapshot } from "#journal/snapshot.ts";

export const WATCH = "things-all@v1";

export const watches = (...ids) => ({ type: "watches", watches: ids.length > 0 ? ids : [WATCH] });
export const deleted = (key, version, more = {}) => ({
  type: "change",
  watch: WATCH,
  key,
  version: String(version),
  ...more,
});
export const seen = (key, version, more = {}) =>
  deleted(key, version, { fact: { metadata: { name: key, uid: key, resourceVersion: String(version) } }, ...more });
export const unreadable = (key, version) => deleted(key, version, { problem: "spec: Invalid input" });
export const gap = (from?) => ({ type: "gap", watch: WATCH, from: from && String(from) });
export const opened = (list, version, began, watch = WATCH) => ({
  type: "list-opened",
  watch,
  list,
  began,
  version: String(version),
  served: true,
});
export const closed = (list, watch = WATCH) => ({ type: "list-closed", watch, list });
export const claim = (name, version, id = name) => ({
  type: "claim",
  id,
  watch: WATCH,
  target: { name, uid: name, resourceVersion: String(version) },
  subject: `Thing/${name}`,
  reason: "Test",
  spends: 1,
});

/** Entry 1 declares the watch, and each argument is a further entry: one record, or a list of them. */
export function folded(...entries) {
  const snapshot = emptySnapshot();
  for (const [index, records] of [watches(), ...entries].entries()) {
    fold(snapshot, { seq: index + 1, token: `entry-${index + 1}`, at: index, records: [records].flat() });
  }
  return snapshot;
}

/** The version of each object's fact. */
export function versions(snapshot, watch = WATCH) {
  const objects = [...(snapshot.watches.get(watch)?.objects ?? [])].filter(([, { fact }]) => fact);
  return Object.fromEntries(objects.map(([key, { fact }]) => [key, Number(fact.metadata.resourceVersion)]));
}
