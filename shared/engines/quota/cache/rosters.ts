import type { Fact } from "#contract/engine.ts";
import { groupBy } from "#util/group-by.ts";
import { compareText } from "#util/json.ts";
import type { QuotaTrees } from "../queues/queue.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { type Member, Roster } from "./queue-workloads.ts";

/** Every Workload of a scope, each on the roster of one ClusterQueue. */
export class Rosters {
  readonly #members = new Map<Fact, Member>();
  #byQueue = new Map<string, Roster>();

  /** In the order of the queues' names. */
  get byQueue(): ReadonlyMap<string, Roster> {
    return this.#byQueue;
  }

  /** In key order. */
  get workloads(): DesiredWorkload[] {
    return [...this.#members.values()].map(({ desired }) => desired).sort((a, b) => compareText(a.key, b.key));
  }

  of({ workload }: DesiredWorkload): Roster | undefined {
    const member = this.#members.get(workload);
    return member && this.#byQueue.get(member.queueName);
  }

  /** A member replaces any earlier one for its fact. Answers with the names of the queues whose roster changed. */
  update(gone: readonly Fact[], come: readonly Member[], { queues }: QuotaTrees): Set<string> {
    const leaving = new Set<Member>();
    for (const fact of gone.concat(come.map(({ desired }) => desired.workload))) {
      const member = this.#members.get(fact);
      if (member) leaving.add(member);
    }
    for (const fact of gone) this.#members.delete(fact);
    for (const member of come) this.#members.set(member.desired.workload, member);

    const arrivals = groupBy(come, ({ queueName }) => queueName);
    const changed = new Set([...arrivals.keys(), ...[...leaving].map(({ queueName }) => queueName)]);
    const isAnyNew = [...changed].some((name) => !this.#byQueue.has(name));
    for (const name of changed) {
      const staying = this.#byQueue.get(name)?.members.filter((member) => !leaving.has(member)) ?? [];
      const members = staying.concat(arrivals.get(name) ?? []);
      if (members.length > 0) this.#byQueue.set(name, new Roster(members, queues.get(name)));
      else this.#byQueue.delete(name);
    }
    if (isAnyNew) this.#byQueue = new Map([...this.#byQueue].sort(([a], [b]) => compareText(a, b)));
    return changed;
  }
}
