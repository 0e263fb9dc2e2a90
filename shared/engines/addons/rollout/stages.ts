import type { Graph, Node } from "./graph.ts";
import type { Position } from "./position.ts";
import type { Group } from "./selection.ts";
import { sizeOf } from "./strategy.ts";

/** Clusters that go together. Every strategy is a sequence of stages, each begun when those before it are through. */
export interface Stage {
  name: string;
  positions: Position[];
  /** Its clusters that have no installation yet. */
  vacant: string[];
  slots: number;
  maxFailures: number;
  /** It takes no failure, whatever the strategy allows. */
  isMandatory?: boolean;
}

export function stagesOf(node: Node, graph: Graph): Stage[] {
  const { selection, strategy } = node;
  const wholeGroup = (group: Group, maxFailures: number): Stage => {
    const clusters = [...group.clusters].filter((cluster) => graph.homes.get(cluster) === node).sort();
    return {
      name: `group ${group.name || group.index} of placement ${selection.key}`,
      positions: clusters.map((cluster) => graph.installed.get(cluster)).filter((one) => one !== undefined),
      vacant: clusters.filter((cluster) => !graph.installed.has(cluster)),
      slots: Infinity,
      maxFailures,
    };
  };
  const mandatory = selection.groups.filter((group) => isMandatory(group, node));
  const first = mandatory.map((group) => ({ ...wholeGroup(group, 0), isMandatory: true }));
  if (strategy.type !== "ProgressivePerGroup") return [...first, byName(node, mandatory, graph)];

  const others = selection.groups.filter((group) => !mandatory.includes(group));
  return [...first, ...others.map((group) => wholeGroup(group, sizeOf(strategy.maxFailures, group.clusters.size)))];
}

function isMandatory({ index, name }: Group, { strategy }: Node): boolean {
  return strategy.mandatoryDecisionGroups.some(({ groupName, groupIndex }) =>
    groupName ? groupName === name : groupIndex === index,
  );
}

/** The clusters outside the mandatory groups. */
function byName(node: Node, mandatory: Group[], { homes, installed }: Graph): Stage {
  const { selection, strategy, positions } = node;
  const ahead = new Set(mandatory.flatMap(({ clusters }) => [...clusters]));
  const selected = selection.clusters.size;
  return {
    name: `placement ${selection.key}`,
    positions: positions.filter(({ cluster }) => !ahead.has(cluster)),
    vacant: [...selection.clusters].filter((one) => !installed.has(one) && !ahead.has(one) && homes.get(one) === node),
    slots: sizeOf(strategy.maxConcurrency, selected - ahead.size) || Infinity,
    maxFailures: strategy.type === "All" ? Infinity : sizeOf(strategy.maxFailures, selected),
  };
}
