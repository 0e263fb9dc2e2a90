import { compareText } from "#util/json.ts";
import { type Amounts, addTo, flavorResource, formatAmounts, type Usage } from "../amounts.ts";
import type { ResourceGroup } from "../facts/queues.ts";
import type { Admission } from "../facts/workload.ts";
import type { Contender } from "../preemption/candidates.ts";
import { type PodSetDemand, totalRequests } from "../workloads/demand.ts";
import type { Wait } from "../workloads/draft.ts";
import { type Choice, Grade, type Rating, searchFlavors } from "./flavor-search.ts";

/** The flavor at which each search starts, by pod set and resource group; the first where none is given. */
export type Starts = ReadonlyMap<string, number>;

export interface Assignment {
  /** `fitLater` is for one that fits once the victims of others have gone. */
  result: "fit" | "fitLater" | "preempt" | "noFit";
  podSets: Admission["podSetAssignments"];
  usage: Usage;
  borrowLevel: number;
  /** Why it does not fit now. */
  wait: Wait;
  /** Empty when no search left a flavor untried. */
  resume: Starts;
}

/** What builds up from one pod set to the next. */
interface Progress {
  starts: Starts;
  usage: Map<string, bigint>;
  resume: Map<string, number>;
}

/** Gives every pod set a flavor from each resource group that it needs. */
export function assignFlavors(contender: Contender, demands: readonly PodSetDemand[], starts: Starts): Assignment {
  const progress: Progress = { starts, usage: new Map(), resume: new Map() };
  const podSets: Assignment["podSets"] = [];
  const messages: string[] = [];
  let worst = { grade: 0, borrowLevel: 0 };

  for (const demand of demands) {
    const { assignment, ratings } = assignPodSet(contender, demand, progress);
    const texts = ratings.flatMap((rating) => rating.texts).sort(compareText);
    if (texts.length > 0) messages.push(`couldn't assign flavors to pod set ${demand.name}: ${texts.join(", ")}`);
    podSets.push(assignment);
    worst = {
      grade: ratings.reduce((grade, rating) => Math.max(grade, rating.grade), worst.grade),
      borrowLevel: ratings.reduce((level, rating) => Math.max(level, rating.borrowLevel), worst.borrowLevel),
    };
    if (worst.grade >= Grade.noFit) break;
  }

  const { usage, resume } = progress;
  const result = resultFor(worst.grade);
  const wait = { reason: reasonFor(worst.grade), message: messages.join("; ") };
  return { result, podSets, usage, borrowLevel: worst.borrowLevel, wait, resume };
}

function assignPodSet(contender: Contender, podSet: PodSetDemand, { starts, usage, resume }: Progress) {
  const groups = contender.queue.spec.resourceGroups;
  const { covered, uncovered } = splitByGroup(podSet, groups);
  const choices: Choice[] = [];
  const flavors = new Map<string, string>();
  const amounts = new Map<string, bigint>();

  for (const [group, requests] of covered) {
    const search = `${podSet.name}/${groups.indexOf(group)}`;
    const choice = searchFlavors(contender, { group, podSet, requests, taken: usage }, starts.get(search) ?? 0);
    if (choice.resumeAt) resume.set(search, choice.resumeAt);
    choices.push(choice);
    for (const [resource, amount] of requests) {
      flavors.set(resource, choice.flavor);
      amounts.set(resource, amount);
      addTo(usage, flavorResource(choice.flavor, resource), amount);
    }
  }

  const { name, count } = podSet;
  return {
    assignment: { name, count, flavors: Object.fromEntries(flavors), resourceUsage: formatAmounts(amounts) },
    ratings: [...choices, ...uncovered.map(unavailable)],
  };
}

export function splitByGroup(podSet: PodSetDemand, groups: readonly ResourceGroup[]) {
  const groupOf = (resource: string) => groups.find(({ coveredResources }) => coveredResources.includes(resource));
  const requests = totalRequests(podSet);
  if (groupOf("pods")) requests.set("pods", BigInt(podSet.count));

  const covered = new Map<ResourceGroup, Amounts>();
  const uncovered: string[] = [];
  for (const [resource, amount] of requests) {
    const group = groupOf(resource);
    if (group) covered.set(group, new Map(covered.get(group)).set(resource, amount));
    else if (amount > 0n) uncovered.push(resource);
  }
  return { covered, uncovered };
}

function unavailable(resource: string): Rating {
  return { grade: Grade.skipped, borrowLevel: 0, texts: [`resource ${resource} unavailable in ClusterQueue`] };
}

function resultFor(grade: number): Assignment["result"] {
  if (grade === Grade.fit) return "fit";
  if (grade === Grade.fitLater) return "fitLater";
  return grade < Grade.noFit ? "preempt" : "noFit";
}

function reasonFor(grade: number): string {
  if (grade === Grade.skipped) return "NoMatchingFlavor";
  return grade === Grade.exceeds ? "ExceedsMaxQuota" : "WaitingForQuota";
}
