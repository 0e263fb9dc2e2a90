import { type AddOn, type AddOnStatus, isPlaced, type Progression } from "../facts/add-on.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import { FOLLOWS_ANNOTATION } from "../names.ts";
import { findProgression } from "../references.ts";
import { type Position, positionOf } from "./position.ts";
import { type Selection, selectionOf } from "./selection.ts";
import { ALL_AT_ONCE, type Problem, readStrategy, type Strategy } from "./strategy.ts";

/** One placement of an add-on, with the installations that follow it. */
export interface Node {
  selection: Selection;
  progression: Progression;
  strategy: Strategy;
  problem?: Problem;
  /** In the order of their clusters' names. */
  positions: Position[];
}

/** An installation whose cluster is missing from the decisions. It may only be moving between their pages. */
export interface Stray {
  installation: Installation;
  /** The placement that it followed, where an earlier one still selects it. Otherwise none does. */
  leaves?: Node;
}

/** Which configs each installation of one add-on should have. */
export interface Graph {
  nodes: Node[];
  /** The last placement that selects each cluster. */
  homes: Map<string, Node>;
  /** The clusters that several placements select. */
  shared: Set<string>;
  /** Each cluster that has an installation, with its position unless it is a stray. */
  installed: Map<string, Position | undefined>;
  /** These take the default configs: all under `Manual`, else those that are being uninstalled. */
  unplaced: Position[];
  /** By cluster. */
  strays: Map<string, Stray>;
}

/** The graph of an add-on that has a manager of its own. */
export function emptyGraph(): Graph {
  return { nodes: [], homes: new Map(), shared: new Set(), installed: new Map(), unplaced: [], strays: new Map() };
}

export function buildGraph(addOn: AddOn, references: AddOnStatus, model: Model): Graph {
  const nodes = nodesOf(addOn, references, model);
  const graph = { ...emptyGraph(), nodes, ...homesOf(nodes) };
  for (const installation of model.installations.get(addOn.metadata.name) ?? []) {
    const { namespace: cluster, deletionTimestamp } = installation.metadata;
    const home = graph.homes.get(cluster);
    const leaves = home && laterPlacementOf(installation, home, nodes);
    let position: Position | undefined;
    if (home && !leaves) {
      position = positionOf(installation, home.progression.configReferences, home.strategy, model);
      home.positions.push(position);
    } else if (!isPlaced(addOn) || (!home && deletionTimestamp)) {
      position = positionOf(installation, references.defaultConfigReferences, ALL_AT_ONCE, model);
      graph.unplaced.push(position);
    } else {
      graph.strays.set(cluster, { installation, leaves });
    }
    graph.installed.set(cluster, position);
  }
  return graph;
}

function nodesOf(addOn: AddOn, references: AddOnStatus, model: Model): Node[] {
  return addOn.spec.installStrategy.placements.flatMap((entry): Node | [] => {
    const progression = findProgression(references, entry);
    if (!progression) return [];
    const selection = selectionOf(entry, model);
    const read = readStrategy(entry.rolloutStrategy, selection);
    const node = { selection, progression, positions: [] };
    return "reason" in read ? { ...node, strategy: ALL_AT_ONCE, problem: read } : { ...node, strategy: read };
  });
}

function homesOf(nodes: Node[]): Pick<Graph, "homes" | "shared"> {
  const homes = new Map<string, Node>();
  const shared = new Set<string>();
  for (const node of nodes) {
    for (const cluster of node.selection.clusters) {
      if (homes.has(cluster)) shared.add(cluster);
      homes.set(cluster, node);
    }
  }
  return { homes, shared };
}

function laterPlacementOf({ metadata }: Installation, home: Node, nodes: Node[]): Node | undefined {
  const followed = metadata.annotations[FOLLOWS_ANNOTATION];
  if (followed === undefined) return undefined;
  return nodes.slice(nodes.indexOf(home) + 1).find(({ selection }) => selection.key === followed);
}
