import { isTrue, setCondition } from "#kube/conditions.ts";
import { TaskClient } from "#toolkit/client.ts";
import { goJson } from "#util/go-json.ts";
import { isValid, keyOf, type Listed } from "../manifests/identify.ts";
import type { Outcome } from "../manifests/outcome.ts";
import { APPLIED_WORKS, WORKS } from "../names.ts";
import { AppliedWork, Work, type WorkStatus } from "../objects.ts";
import { withConditions } from "./conditions.ts";
import { nextEntry, previousEntries } from "./entries.ts";
import { summarise } from "./overall.ts";
import { isOversized, trim, TRIMMED } from "./trim.ts";

export const REPORTING = "Report on the manifests";

/** What a visit found. A valid manifest with no outcome had no turn, and keeps what the statuses say of it. */
export interface Findings {
  manifests: readonly Listed[];
  outcomes: ReadonlyMap<Listed, Outcome>;
  /** False where time ran short. The Work's own conditions then wait for the visit that finishes. */
  isFinished: boolean;
}

export function workStatus(work: Work, { manifests, outcomes, isFinished }: Findings, now: number): WorkStatus {
  const previous = previousEntries(work);
  const manifestConditions = manifests.map((manifest) => {
    const old = { conditions: [], ...previous(manifest), identifier: manifest.identifier };
    const outcome = isValid(manifest) ? outcomes.get(manifest) : manifest.outcome;
    return outcome ? nextEntry(old, outcome, work, now) : old;
  });

  const { conditions } = work.status;
  const at = { now, generation: work.metadata.generation };
  const states = summarise(manifestConditions, work.spec.applyStrategy);
  const whole = { manifestConditions, conditions: isFinished ? withConditions(conditions, states, at) : conditions };
  const keepsTrimmedEntries = isTrue(conditions, TRIMMED.type) && outcomes.size < manifests.filter(isValid).length;
  if (!keepsTrimmedEntries && !isOversized(work, whole)) return whole;
  const marked = isFinished
    ? withConditions(conditions, [...states, TRIMMED], at)
    : setCondition(conditions, TRIMMED, at);
  return trim(work, { manifestConditions, conditions: marked });
}

export async function writeWorkStatus(
  client: TaskClient,
  work: Work,
  status: WorkStatus,
  reason: string,
): Promise<Work> {
  if (goJson(status) === goJson(work.status)) return work;
  const target = work.metadata;
  return client.write(Work, {
    verb: "merge",
    resource: WORKS,
    target,
    subresource: "status",
    body: { status },
    reason,
  });
}

/** The entries stay, since they are the record of what earlier generations put on the member. */
export function refuseWork(client: TaskClient, work: Work, message: string): Promise<Work> {
  const state = { type: "Applied", status: false, reason: "SomeManifestsAreNotApplied", message };
  const at = { now: client.now(), generation: work.metadata.generation };
  const conditions = withConditions(work.status.conditions, [state], at);
  return writeWorkStatus(client, work, { ...work.status, conditions }, "Refuse the Work");
}

export async function reportApplied(client: TaskClient, appliedWork: AppliedWork, { manifests, outcomes }: Findings) {
  const uids = new Map(appliedWork.status.appliedResources.map((applied) => [keyOf(applied), applied.uid]));
  const appliedResources = manifests.filter(isValid).flatMap((manifest) => {
    const outcome = outcomes.get(manifest);
    const uid = outcome ? outcome.result === "Applied" && outcome.live?.metadata.uid : uids.get(manifest.key);
    return uid ? { ...manifest.identifier, uid } : [];
  });
  if (goJson(appliedResources) === goJson(appliedWork.status.appliedResources)) return appliedWork;
  return client.write(AppliedWork, {
    verb: "merge",
    resource: APPLIED_WORKS,
    target: appliedWork.metadata,
    subresource: "status",
    body: { status: { appliedResources } },
    reason: "List the applied objects",
  });
}
