import type { MaySee, Subject } from "#contract/reporting.ts";
import { describeObject } from "#kube/object.ts";
import { counted } from "#util/words.ts";
import { adapterFor } from "../jobs/adapters.ts";
import { controllerOf } from "../jobs/pairing.ts";
import { preemptorOf } from "../preemption/candidates.ts";
import type { Draft } from "../workloads/draft.ts";

const MAX_NAMED = 5;

/** Names the Workloads that the caller may see, counts the others, and remembers whom it has named. */
export class Naming {
  readonly #maySee: MaySee;
  readonly #named = new Map<string, Subject>();

  constructor(maySee: MaySee) {
    this.#maySee = maySee;
  }

  get related(): Subject[] {
    return [...this.#named.values()];
  }

  shows({ workload }: Draft): boolean {
    return this.showsNamespace(workload.metadata);
  }

  showsNamespace({ namespace = "" }: { namespace?: string }): boolean {
    return this.#maySee(namespace);
  }

  mention(subject: Subject): string {
    const text = describeObject(subject, subject);
    this.#named.set(text, subject);
    return text;
  }

  /** By its job where it has one, since that is what people know and stop. */
  one(draft: Draft): string {
    if (!this.shows(draft)) return "a Workload in another namespace";
    const { namespace, name } = draft.workload.metadata;
    const owner = controllerOf(draft);
    return this.mention(
      owner && adapterFor(owner)
        ? { kind: owner.kind, namespace, name: owner.name }
        : { kind: "Workload", namespace, name },
    );
  }

  many(drafts: readonly Draft[], detailOf: (draft: Draft) => string = () => ""): string {
    const shown = drafts.filter((draft) => this.shows(draft));
    const items = shown.slice(0, MAX_NAMED).map((draft) => this.one(draft) + detailOf(draft));
    if (shown.length > MAX_NAMED) items.push(`${shown.length - MAX_NAMED} more`);
    if (drafts.length > shown.length)
      items.push(`${counted(drafts.length - shown.length, "Workload")} in other namespaces`);
    return allOf(items);
  }
}

export function allOf(items: readonly string[]): string {
  return items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : (items[0] ?? "");
}

export function isPreemptedFor(victim: Draft, { workload }: Draft): boolean {
  return victim.is("Preempted") && preemptorOf(victim) === workload.metadata.uid;
}
