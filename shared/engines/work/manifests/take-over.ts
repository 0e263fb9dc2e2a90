import { describeObject } from "#kube/object.ts";
import { Live, type Owner } from "../objects.ts";
import { isAppliedWork, isOwnedBy, ownersOf, setOwners } from "../owners.ts";
import { compare } from "./compare.ts";
import type { Outcome } from "./outcome.ts";
import type { Turn } from "./turn.ts";

/** Adds our reference to an object that lacks it, where the strategy allows. Answers with the object as it then is. */
export async function takeOver(turn: Turn, live: Live | undefined): Promise<Outcome | { live?: Live }> {
  const { client, resource, strategy, ours } = turn;
  const mayOwn = strategy.type !== "ReportDiff" && strategy.whenToTakeOver !== "Never";
  if (!live || isOwnedBy(live, ours) || !mayOwn) return { live };
  const refuse = (message: string): Outcome => ({ result: "FailedToTakeOver", message, live });

  const owners = await withoutAbandoned(turn, ownersOf(live));
  const rival = owners.find(isAppliedWork);
  if (rival) return refuse(`The Work ${rival.name} owns the object. Keep it in only one Work.`);
  if (owners[0] && !strategy.allowCoOwnership) {
    return refuse(`${describeObject(owners[0], owners[0])} owns the object. Set allowCoOwnership to share it.`);
  }

  const diffs = strategy.whenToTakeOver === "IfNoDiff" ? (await compare(turn, live)).found : [];
  if (diffs.length > 0) {
    return { ...refuse("The object differs from the manifest, and whenToTakeOver is IfNoDiff."), diffs };
  }
  const reason = `Take it over for Work ${ours.name}`;
  return { live: await client.write(Live, setOwners(resource, live, [...owners, ours], reason)) };
}

/** An AppliedWork whose Work is gone has no claim on the object. */
async function withoutAbandoned(turn: Turn, owners: Owner[]): Promise<Owner[]> {
  const stays = await Promise.all(owners.map(async (owner) => !isAppliedWork(owner) || turn.hasWork(owner.name)));
  return owners.filter((_, index) => stays[index]);
}
