import { nameOf } from "#test/simulation/cluster.ts";

/**
 * Which objects users want, and since when. Kubernetes has no precondition across objects, so a creation or a deletion
 * can land after the declaration behind it has changed.
 */
export class Declared {
  #sim;
  #since = new Map();

  constructor(sim) {
    this.#sim = sim;
  }

  /** `isKnown` is false while Tender cannot yet know of the new ones. */
  set(names, isKnown = true) {
    const since = (name) => Math.min(this.#since.get(name) ?? Infinity, isKnown ? this.#sim.now : Infinity);
    this.#since = new Map(names.map((name) => [name, since(name)]));
  }

  inspect({ before, after, startedAt, excuse }) {
    if (!before && !this.#since.has(nameOf(after))) this.#sim.count("creations that landed late");
    const isDeletion = before && !before.metadata.deletionTimestamp && (!after || after.metadata.deletionTimestamp);
    if (!isDeletion) return;
    const wasWanted = this.#since.get(nameOf(before)) < startedAt;
    this.#sim.check("4 nothing that is wanted is deleted", !wasWanted, () => nameOf(before), excuse);
  }

  leftOvers(objects) {
    return objects.filter((one) => !this.#since.has(nameOf(one))).map((one) => `${nameOf(one)} is left over`);
  }
}
