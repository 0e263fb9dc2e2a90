import type { Fact, Facts, Watch } from "#contract/engine.ts";
import { differenceOf } from "#util/difference.ts";
import { describeObject, type Metadata } from "#kube/object.ts";
import type { Job } from "../facts/job.ts";
import type { Workload } from "../facts/workload.ts";
import { integrations, jobUidOf } from "../jobs/integrations.ts";
import { prebuiltNameOf } from "../jobs/integration.ts";
import { watches } from "../versions/v1beta2.ts";

interface Changes {
  gone: Fact[];
  /** Of all that came or went. */
  names: string[];
}

interface Relative {
  watch: Watch;
  fact: Fact;
  names: readonly string[];
}

/**
 * Workloads and jobs, filed under their own names and under those that they refer to. Whatever is linked by a name is
 * decided on together. A name is a subject, as `describeObject` gives it, or a job's uid.
 */
export class Kin {
  readonly #facts = new Map<Watch, readonly Fact[]>();
  readonly #byName = new Map<string, readonly Relative[]>();

  /** Takes in the facts as they are now. */
  update(facts: Facts, workloads: Watch<Workload>): Changes {
    const changes = [
      this.#update(facts, workloads, namesOfWorkload),
      ...integrations.map(({ watch }) => this.#update(facts, watch, (job) => namesOfJob(job, watch))),
    ];
    return { gone: changes.flatMap(({ gone }) => gone), names: changes.flatMap(({ names }) => names) };
  }

  /** Everything that these names lead to, by its watch. */
  reach(names: Iterable<string>): ReadonlyMap<Watch, readonly Fact[]> {
    const reached = new Map([...this.#facts.keys()].map((watch) => [watch, new Array<Fact>()]));
    const open = new Set(names);
    for (const name of open) {
      for (const { watch, fact, names: others } of this.#byName.get(name) ?? []) {
        if (others[0] === name) reached.get(watch)?.push(fact);
        for (const other of others) open.add(other);
      }
    }
    return reached;
  }

  subjectsIn(namespaces: ReadonlySet<string>): string[] {
    if (namespaces.size === 0) return [];
    return [...this.#facts].flatMap(([{ resource }, facts]) =>
      facts
        .filter(({ metadata }) => namespaces.has(metadata.namespace ?? ""))
        .map(({ metadata }) => describeObject(resource, metadata)),
    );
  }

  #update<F extends Fact>(facts: Facts, watch: Watch<F>, namesOf: (fact: F) => string[]): Changes {
    const all = facts.all(watch);
    const { gone, come } = differenceOf((this.#facts.get(watch) ?? []) as readonly F[], all);
    const touched: string[] = [];
    const refile = (names: readonly string[], change: (filed: readonly Relative[]) => Relative[]) => {
      for (const name of names) {
        const filed = change(this.#byName.get(name) ?? []);
        if (filed.length > 0) this.#byName.set(name, filed);
        else this.#byName.delete(name);
        touched.push(name);
      }
    };
    for (const fact of gone) refile(namesOf(fact), (filed) => filed.filter((relative) => relative.fact !== fact));
    for (const fact of come) {
      const relative = { watch, fact, names: namesOf(fact) };
      refile(relative.names, (filed) => filed.concat(relative));
    }
    this.#facts.set(watch, all);
    return { gone, names: touched };
  }
}

function workloadSubject(name: Pick<Metadata, "namespace" | "name">): string {
  return describeObject(watches.workloads.resource, name);
}

/** Another controller may own any number of Workloads, which have nothing to do with each other. */
function namesOfWorkload(workload: Workload): string[] {
  const uid = jobUidOf(workload);
  const subject = workloadSubject(workload.metadata);
  // An owner's uid is any text, and a Workload that is filed twice under one name would be drafted twice.
  return uid !== undefined && uid !== subject ? [subject, uid] : [subject];
}

function namesOfJob(job: Job, { resource }: Watch): string[] {
  const { namespace, uid } = job.metadata;
  const name = prebuiltNameOf(job);
  return [describeObject(resource, job.metadata), uid, ...(name ? [workloadSubject({ namespace, name })] : [])];
}
