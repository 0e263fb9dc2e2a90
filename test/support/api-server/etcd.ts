import { KINDS } from "./kinds.ts";

export const keyOf = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);

/** A cluster's objects and the history of their changes. A stored object is never changed in place. */
export class Etcd {
  /** Near a power of ten, so that versions of two lengths meet. */
  revision = 980;
  restores = 0;
  /** Each is called with `{ kind, before, after, revision }`. */
  listeners = new Set();
  #objects = new Map(KINDS.map(({ kind }) => [kind, new Map()]));
  #history = [];
  #compactedAt = this.revision;

  get(kind, name) {
    return this.#objects.get(kind)?.get(keyOf(name));
  }

  all(kind) {
    return [...(this.#objects.get(kind)?.values() ?? [])];
  }

  everything() {
    return [...this.#objects.values()].flatMap((objects) => [...objects.values()]);
  }

  put(object) {
    const { kind, metadata } = object;
    const before = this.get(kind, metadata);
    const after = atVersion(object, ++this.revision);
    if (!this.#objects.has(kind)) this.#objects.set(kind, new Map());
    this.#objects.get(kind).set(keyOf(metadata), after);
    this.#announce({ kind, before, after });
    return after;
  }

  remove(before) {
    this.#objects.get(before.kind).delete(keyOf(before.metadata));
    this.revision++;
    this.#announce({ kind: before.kind, before });
  }

  /** Undefined where they have been compacted away. */
  changesSince(revision) {
    return revision < this.#compactedAt ? undefined : this.#history.filter((change) => change.revision > revision);
  }

  /** Returns the function that restores it. With no bump, versions go backwards and are given out again. */
  backUp() {
    const [revision, saved] = [this.revision, this.everything()];
    return (bump = 0) => {
      for (const objects of this.#objects.values()) objects.clear();
      for (const object of saved) this.#objects.get(object.kind).set(keyOf(object.metadata), object);
      this.revision = this.#compactedAt = revision + bump;
      this.#history = [];
      this.restores++;
    };
  }

  #announce(fields) {
    const change = { ...fields, revision: this.revision };
    this.#history.push(change);
    for (const listener of this.listeners) listener(change);
  }
}

export function atVersion(object, revision) {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(revision) } };
}
