import { sentence } from "#util/words.ts";
import { flavorOf, formatAmount, resourceOf } from "../amounts.ts";
import { available, localAvailable } from "../tree/account.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { holdersOf, type LineInquiry } from "./explain-context.ts";
import type { Lack } from "./need.ts";
import { inPodSet } from "./own-remedies.ts";

type Shortage = Omit<LineInquiry, "trials" | "ahead">;

const MAX_SHORTAGES = 4;
const MAX_HOLDER_LINES = 2;

/** Which resource in which flavor is short by how much, and who holds it. */
export function describeShortage(context: Shortage): string[] {
  const { need, queue, desired } = context;
  const shortages = need.misfits.flatMap(({ podSet, options }) => {
    const least = podSet.minCount === undefined ? "" : "at least ";
    return options.flatMap(({ mismatch, lacks }) =>
      mismatch
        ? sentence(`Its pods${inPodSet(desired, podSet.name)} cannot use one flavor: ${mismatch}`)
        : lacks.map((lack) => describeLack(lack, `It needs ${least}`, inPodSet(desired, podSet.name), context)),
    );
  });
  const lacks = need.misfits.flatMap(({ options }) => options.flatMap((option) => option.lacks));
  const held = new Set(lacks.filter(({ wanted, most }) => wanted <= most).map(({ key }) => key));
  return [
    ...need.uncovered.map((resource) => `It asks for ${resource}, for which ClusterQueue ${queue.name} has no quota.`),
    ...shortages.slice(0, MAX_SHORTAGES),
    ...(shortages.length > MAX_SHORTAGES ? [`There are ${shortages.length} such shortages in all.`] : []),
    ...[...held].slice(0, MAX_HOLDER_LINES).flatMap((key) => describeHolders(key, context)),
  ];
}

function describeLack({ key, wanted, free, most }: Lack, opening: string, where: string, { queue }: Shortage): string {
  const resource = resourceOf(key);
  const show = (amount: bigint) => formatAmount(resource, amount);
  const needs = `${opening}${show(wanted)} ${resource} in flavor ${flavorOf(key)}${where}`;
  if (wanted > most)
    return `${needs}, and its queue can never have more than ${show(most)}: ${show(wanted - most)} short.`;

  const account = queue.account(key);
  const { parent, borrowingLimit } = account;
  const isLimited = parent && borrowingLimit !== undefined && free < localAvailable(account) + available(parent);
  const limit = isLimited ? ` Its cohort has more, but the queue may borrow only ${show(borrowingLimit)}.` : "";
  return `${needs}, with ${show(free)} free: ${show(wanted - free)} short.${limit}`;
}

function describeHolders(key: string, { analysis, queue, naming }: Shortage): string[] {
  const resource = resourceOf(key);
  const holders = new Map(holdersOf(queue, [key]).map((holder) => [holder.desired, holder]));
  const detailOf = (desired: DesiredWorkload) => {
    const { usage, queue: home = queue } = holders.get(desired) ?? {};
    const through = home === queue ? "" : `${home.borrowsIn([key]) ? ", borrowing" : ""} in ClusterQueue ${home.name}`;
    return ` (${formatAmount(resource, usage?.get(key) ?? 0n)}${through})`;
  };
  const holds = (desired: DesiredWorkload) => analysis.of(desired).seen.heldAdmission !== undefined;
  const workloads = [...holders.keys()];
  const [holding, next] = [workloads.filter(holds), workloads.filter((desired) => !holds(desired))];
  const what = `${resource} in flavor ${flavorOf(key)}`;
  return [
    ...(holding.length > 0 ? [`The ${what} is held by ${naming.many(holding, detailOf)}.`] : []),
    ...(next.length > 0 ? [`Tender counts ${what} as going first to ${naming.many(next, detailOf)}.`] : []),
  ];
}
