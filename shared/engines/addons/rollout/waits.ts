import { listOf } from "#util/words.ts";
import { isFailure, isTimedOut, isWaiting, type Position } from "./position.ts";
import type { Stage } from "./stages.ts";

export interface Wait {
  reason: string;
  /** Stays the same for as long as the cause does. */
  message: string;
  /** Names the clusters at issue, and so changes as they do. `reporting/redact.ts` must know its wording. */
  detail?: string;
}

export function halted({ name, positions, maxFailures }: Stage): Wait {
  return {
    reason: "RolloutHalted",
    message:
      `The rollout is halted: ${name} has more failures than the ${maxFailures} allowed. ` +
      "It resumes when they recover, or starts again when the config changes.",
    detail: `Failures: ${listOf(positions.filter(isFailure).map(describe))}.`,
  };
}

export function slotsTaken({ name, slots }: Stage, holders: Position[], reserved: string[], unknown: string[]): Wait {
  const unreadable = unknown.map((cluster) => `${cluster} (unreadable)`);
  return {
    reason: "WaitingForSlot",
    message: `No slot is free in ${name}, which updates ${slots} at a time.`,
    detail: `Slots are held by ${listOf([...holders.map(describe), ...unreadable, ...reserved.map(describeVacant)])}.`,
  };
}

export function groupGoesFirst({ name, positions, vacant }: Stage): Wait {
  const unfinished = positions.filter((position) => position.holdsSlot || isWaiting(position)).map(describe);
  return {
    reason: "WaitingForGroup",
    message: `The ${name} goes first.`,
    detail: `It waits for ${listOf([...unfinished, ...vacant.map(describeVacant)])}.`,
  };
}

export function decisionsUnsettled(detail: string): Wait {
  const message = "The rollout pauses until it is clear which clusters are selected.";
  return { reason: "WaitingForDecisions", message, detail };
}

function describeVacant(cluster: string): string {
  return `${cluster} (not installed)`;
}

function describe(position: Position): string {
  const { cluster, state } = position;
  if (state === "Failed") return `${cluster} (failed)`;
  if (state === "Succeeded") return `${cluster} (soaking)`;
  return isTimedOut(position) ? `${cluster} (timed out)` : cluster;
}
