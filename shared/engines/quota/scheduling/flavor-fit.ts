import { type Labels, meetsNodeRequirement } from "#kube/selectors.ts";
import { findUntolerated, formatTaint } from "#kube/taints.ts";
import { cannotRead, needsUnsupported, type Model } from "../model.ts";
import type { PodSetDemand } from "../workloads/demand.ts";
import { TOPOLOGY } from "../workloads/unsupported.ts";

type Placement = PodSetDemand["placement"];

/** Why the pods cannot run on a flavor's nodes, if so. */
export function flavorMismatch(name: string, placement: Placement, { flavors }: Model): string | undefined {
  const flavor = flavors.readable(name)?.spec;
  if (!flavor) return cannotRead("flavor", name);
  if (flavor.topologyName) return needsUnsupported(`flavor ${name}`, TOPOLOGY);
  const taint = findUntolerated(flavor.nodeTaints, [...(placement.tolerations ?? []), ...flavor.tolerations]);
  if (taint) return `untolerated taint ${formatTaint(taint)} in flavor ${name}`;
  return allowsLabels(placement, flavor.nodeLabels) ? undefined : `flavor ${name} doesn't match node affinity`;
}

/** A flavor says nothing about labels that it does not set, so demands on those pass. */
function allowsLabels({ nodeSelector = {}, affinity }: Placement, labels: Labels): boolean {
  const isOpen = (key: string) => !Object.hasOwn(labels, key);
  if (!Object.entries(nodeSelector).every(([key, value]) => isOpen(key) || labels[key] === value)) return false;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return (
    terms.length === 0 ||
    terms.some(({ matchExpressions = [] }) =>
      matchExpressions.every((requirement) => isOpen(requirement.key) || meetsNodeRequirement(requirement, labels)),
    )
  );
}
