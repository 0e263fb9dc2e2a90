import { compareText } from "#util/json.ts";
import type { Model } from "../model.ts";
import { doubtAbout, type Unlisted } from "./doubt.ts";
import type { Graph, Node } from "./graph.ts";
import { isFailure, isWaiting, type Position } from "./position.ts";
import { type Stage, stagesOf } from "./stages.ts";
import { groupGoesFirst, halted, slotsTaken, type Wait } from "./waits.ts";

export interface Rollout {
  node: Node;
  /** Why it is unclear which clusters the placement selects. */
  doubt: Wait | undefined;
  /** The stage that is halted, or else the first that is not through. */
  stage?: Stage;
  /** The installations that get a slot now. */
  given: Position[];
  /** The others that want one, by why they wait. */
  lines: Line[];
}

export interface Line {
  wait: Wait;
  positions: Position[];
}

/** The clusters that are on their way into or out of an add-on. */
interface InTransit extends Unlisted {
  arriving: ReadonlySet<string>;
  /** Whether the cluster's installation is unreadable. One that never had a fact may hold a slot. */
  isUnreadable: (cluster: string) => boolean;
}

export function rollOut(node: Node, graph: Graph, inTransit: InTransit, model: Model): Rollout {
  const waiting = node.positions.filter(isWaiting);
  const stages = stagesOf(node, graph);
  const doubt = doubtAbout(node, inTransit, model);
  const breached = stages.find(({ positions, maxFailures }) => positions.filter(isFailure).length > maxFailures);
  // `All` has no limit or order that a cluster in no decision could upset.
  const stop = node.problem ?? (node.strategy.type === "All" ? undefined : doubt) ?? (breached && halted(breached));
  if (stop) return { node, doubt, stage: breached, given: [], lines: [{ wait: stop, positions: waiting }] };

  const stage = stages.find((candidate) => !isThrough(candidate));
  if (!stage) return { node, doubt, given: [], lines: [] };

  const { holders, given, reserved, unknown, next } = shareSlots(stage, inTransit, model);
  const inStage = new Set(stage.positions);
  const lines = [
    { wait: slotsTaken(stage, [...holders, ...given], reserved, unknown), positions: next },
    { wait: groupGoesFirst(stage), positions: waiting.filter((position) => !inStage.has(position)) },
  ];
  return { node, doubt, stage, given, lines };
}

/** Free slots go by name. Creations land in any order, so a cluster that is being installed keeps its place. */
function shareSlots({ positions, vacant, slots }: Stage, { arriving, isUnreadable }: InTransit, model: Model) {
  const holders = positions.filter(({ holdsSlot }) => holdsSlot);
  const unknown = vacant.filter(isUnreadable);
  const ready = positions.filter((position) => isWaiting(position) && canTakeSlot(position, model));
  const line = [...ready.map(({ cluster }) => cluster), ...vacant.filter((cluster) => arriving.has(cluster))];
  const first = line.sort(compareText).slice(0, Math.max(0, slots - holders.length - unknown.length));
  const reserved = first.filter((cluster) => arriving.has(cluster));
  const count = first.length - reserved.length;
  return { holders, reserved, unknown, given: ready.slice(0, count), next: ready.slice(count) };
}

/** A failure that the strategy tolerates holds up no later stage. */
function isThrough({ positions, vacant }: Stage): boolean {
  return vacant.length === 0 && !positions.some((one) => isWaiting(one) || (one.holdsSlot && !isFailure(one)));
}

/** A slot given to an installation that cannot be written would lie idle. */
function canTakeSlot({ installation }: Position, model: Model): boolean {
  return !model.unreadable.has(installation) && !model.isBackingOff(installation.metadata);
}
