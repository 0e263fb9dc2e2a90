import type { Options } from "../options.ts";

type Callers = Pick<Options, "caller" | "allCallers" | "takeOver">;

/** For an object that is both desired and live. The holder is the caller that it records, if any. */
export function whenPresent(
  state: "changed" | "identical",
  holder: string | undefined,
  { caller, allCallers, takeOver, skipCompare }: Callers & Pick<Options, "skipCompare">,
  dryRun: boolean,
): "apply" | "conflict" | "nothing" {
  const isOurs = caller === undefined || holder === caller;
  const isInService = holder !== undefined && allCallers.includes(holder);
  if (state === "changed") {
    if (skipCompare && !dryRun) return "apply";
    return !takeOver && !isOurs && isInService ? "conflict" : "apply";
  }
  if (isOurs) return "nothing";
  return takeOver || (allCallers.length > 0 && !isInService) ? "apply" : "conflict";
}

/** For a live object that nothing desires. */
export function whenUndesired(
  { isOwned, holder, hasOwners }: { isOwned: boolean; holder: string | undefined; hasOwners: boolean },
  { caller, takeOver }: Callers,
): "delete" | "keep" {
  if (holder !== undefined && holder !== caller) return "keep";
  if (isOwned) return holder === caller ? "delete" : "keep";
  return takeOver && !hasOwners ? "delete" : "keep";
}
