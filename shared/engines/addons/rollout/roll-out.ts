import type { Scope } from "../scope.ts";
import type { Graph, Node } from "./graph.ts";
import { type Stage, stagesOf } from "./stages.ts";
import { isFailure, isWaiting, type Standing } from "./standing.ts";
import { groupGoesFirst, halted, slotsTaken, type Wait } from "./waits.ts";

export interface Rollout {
  node: Node;
  /** The installations that get a slot now. */
  given: Standing[];
  /** The others that want one, by why they wait. */
  lines: Line[];
}

export interface Line {
  wait: Wait;
  standings: Standing[];
}

/** Nothing moves while there is `doubt` about which clusters the placements select. */
export function rollOut(node: Node, graph: Graph, doubt: Wait | undefined, scope: Scope): Rollout {
  const waiting = node.standings.filter(isWaiting);
  const stages = stagesOf(node, graph);
  const breached = stages.find(({ standings, maxFailures }) => standings.filter(isFailure).length > maxFailures);
  const stop = node.problem ?? doubt ?? (breached && halted(breached));
  if (stop) return { node, given: [], lines: [{ wait: stop, standings: waiting }] };

  const stage = stages.find((candidate) => !isThrough(candidate));
  if (!stage) return { node, given: [], lines: [] };

  const holders = stage.standings.filter(({ holdsSlot }) => holdsSlot);
  const next = stage.standings.filter((standing) => isWaiting(standing) && canTakeSlot(standing, scope));
  const given = next.splice(0, Math.max(0, stage.slots - holders.length));
  const inStage = new Set(stage.standings);
  const lines = [
    { wait: slotsTaken(stage, [...holders, ...given]), standings: next },
    { wait: groupGoesFirst(stage), standings: waiting.filter((standing) => !inStage.has(standing)) },
  ];
  return { node, given, lines };
}

/** A failure that the strategy tolerates holds up no later stage. */
function isThrough({ standings, vacant }: Stage): boolean {
  return vacant.length === 0 && !standings.some((one) => isWaiting(one) || (one.holdsSlot && !isFailure(one)));
}

/** A slot given to an installation that cannot be written would lie idle. */
function canTakeSlot({ installation }: Standing, scope: Scope): boolean {
  return !scope.unreadable.has(installation) && !scope.isBackingOff(installation);
}
