import type { Cohort } from "../facts/queues.ts";
import { type Catalog, cannotRead } from "../model.ts";
import { QuotaNode } from "./node.ts";

const MAX_DEPTH = 64;

/** The inner nodes of the quota trees. A cohort that is named exists, with or without an object. */
export class Cohorts {
  readonly nodes = new Map<string, QuotaNode>();
  readonly #catalog: Catalog<Cohort>;

  constructor(catalog: Catalog<Cohort>) {
    this.#catalog = catalog;
    for (const name of catalog.facts.keys()) this.node(name);
  }

  /** None for a cohort that leads to no root. */
  node(name: string | undefined): QuotaNode | undefined {
    if (!name) return undefined;
    const known = this.nodes.get(name);
    if (known || this.#ancestry(name).length > MAX_DEPTH) return known;
    const spec = this.#catalog.facts.get(name)?.spec;
    const node = new QuotaNode(name, spec, this.node(spec?.parentName));
    node.lends = !this.#catalog.unreadable.has(name);
    this.nodes.set(name, node);
    return node;
  }

  /** Why nothing can be admitted below this cohort, if so. */
  fault(name: string | undefined): string | undefined {
    const ancestry = this.#ancestry(name);
    if (ancestry.length > MAX_DEPTH) {
      return `the parents of Cohort ${name} form a cycle, or a chain of more than ${MAX_DEPTH}`;
    }
    const unreadable = ancestry.find((ancestor) => this.#catalog.unreadable.has(ancestor));
    return unreadable && cannotRead("Cohort", unreadable);
  }

  #ancestry(name: string | undefined): string[] {
    const names = [];
    for (let next = name; next && names.length <= MAX_DEPTH; next = this.#catalog.facts.get(next)?.spec.parentName) {
      names.push(next);
    }
    return names;
  }
}
