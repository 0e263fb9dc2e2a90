import { type Condition, type ConditionState, findCondition, setCondition } from "#kube/conditions.ts";

const MAX_MESSAGE_LENGTH = 32_768;
const OUR_TYPES = ["Applied", "Available", "DiffReported", "StatusTrimmed"];

/** Sets these conditions in place, and removes those of ours that no longer apply. */
export function withConditions(
  old: readonly Condition[],
  states: readonly ConditionState[],
  at: { now: number; generation?: number },
): Condition[] {
  const kept = old.filter(({ type }) => !OUR_TYPES.includes(type) || states.some((state) => state.type === type));
  return states.reduce((conditions, state) => setCondition(conditions, worded(state, old), at), kept);
}

/** Another agent's wording of the same good news stands, so that taking over from it needs no write. */
function worded(state: ConditionState, old: readonly Condition[]): ConditionState {
  const last = findCondition(old, state.type);
  const message = state.status && last?.reason === state.reason ? last.message : state.message;
  return { ...state, message: message.slice(0, MAX_MESSAGE_LENGTH) };
}
