import type { Update } from "#contract/engine.ts";
import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import { MANAGER } from "../names.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { additionsTo, findConflict, flavorsOf, marksOf, templatePatch, uidMark } from "./additions.ts";
import { jobEvent } from "./events.ts";
import { assignmentOf } from "./match.ts";
import { spentByStart } from "./open-starts.ts";
import type { Pairing } from "./pairing.ts";
import { withSuspend } from "./suspension.ts";

type Start = { write: Update } | { missingFlavor: string } | { conflict: string };

/** The one patch that lets a stopped job run where its Workload was admitted, or what is in its way. */
export function planStart(pairing: Pairing, job: Job, desired: DesiredWorkload, model: Model): Start {
  const podSets = desired.workload.spec.podSets.flatMap((podSet, index) => {
    const template = job.podSets?.[index]?.template;
    return template ? { podSet, template, additions: additionsTo(podSet, desired, model) } : [];
  });
  const flavors = podSets.flatMap(({ podSet }) => flavorsOf(podSet, desired));
  const missingFlavor = flavors.find((name) => !model.flavors.readable(name));
  if (missingFlavor) return { missingFlavor };
  const [conflict] = podSets.flatMap(({ template, additions }) => findConflict(template, additions) ?? []);
  if (conflict) return { conflict };

  const { adapter } = pairing;
  const patches = podSets.map(({ podSet, template, additions }) => ({
    name: podSet.name,
    count: podSet.minCount === undefined ? undefined : assignmentOf(desired, podSet)?.count,
    template: templatePatch(template, [...additions, marksOf(podSet, desired), uidMark(adapter, job, template)]),
  }));
  const spends = spentByStart(desired);
  const write: Update = {
    verb: "merge",
    resource: adapter.watch.resource,
    target: job.metadata,
    manager: MANAGER,
    body: withSuspend(adapter, false, adapter.patchPodSets(patches, job)),
    reason: `Start it, since ClusterQueue ${spends.clusterQueue} admitted ${desired.subject}`,
    spends,
    events: [jobEvent(pairing, "Started", `Admitted by clusterQueue ${spends.clusterQueue}`)],
  };
  return { write };
}
