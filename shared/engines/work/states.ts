import type { Health } from "#contract/reporting.ts";

/** What each state of a manifest means. Any other is a failure, and comes with its cause. */
const MEANINGS = new Map<string, [Health, string]>([
  ["Available", ["settled", "It is applied and available."]],
  ["NoDiffFound", ["settled", "It matches its manifest."]],
  ["FoundDiff", ["settled", "It differs from its manifest, and its Work only reports that."]],
  ["Pending", ["moving", "Its turn has not come yet."]],
  ["NotAvailable", ["moving", "It is applied, and not available yet."]],
  ["Missing", ["waiting", "The member has no such object."]],
  ["OutOfDate", ["waiting", "It is not as its Work would have it."]],
  ["FoundDrifts", ["failing", "The object was changed on the member."]],
]);

export function meaningOf(state: string): { health: Health; message: string } {
  const [health, message] = MEANINGS.get(state) ?? ["failing", "It is not applied. The Work's status says why."];
  return { health, message };
}

export function needsCause(state: string): boolean {
  return !MEANINGS.has(state);
}

export function isSettled(state: string): boolean {
  return meaningOf(state).health === "settled";
}
