import { faultOfIgnoreFields } from "#kube/ignored-fields.ts";
import { Failure, wasRefusedWith } from "#toolkit/answers.ts";
import { fitInPath } from "#toolkit/client.ts";
import { WithheldWrite } from "#toolkit/observe.ts";
import { sentence } from "#util/words.ts";
import { HASH_ANNOTATION } from "../names.ts";
import { Live } from "../objects.ts";
import { isAppliedWork, isOwnedBy, ownersOf } from "../owners.ts";
import { apply } from "./apply.ts";
import { compare } from "./compare.ts";
import { hashOf } from "./desired.ts";
import { isMisplaced } from "./identify.ts";
import { outcomeOfRun, recordOfRun } from "./job-runs.ts";
import type { Outcome } from "./outcome.ts";
import { hasNewReservedKeys } from "./reserved-keys.ts";
import { takeOver } from "./take-over.ts";
import type { Turn } from "./turn.ts";

/** A write that is held back leaves the object as it is, so the outcome then says in what it differs. */
export async function processManifest(turn: Turn): Promise<Outcome> {
  const outcome = await takeTurn(turn);
  const { wish, live } = outcome;
  if (!wish || !live) return outcome;
  const compared = await orFail("FailedToReportDiff", live, () => compare(turn, live));
  return "found" in compared ? { ...outcome, drifts: compared.found } : outcome;
}

/** The first step that yields an outcome ends the manifest's turn. */
async function takeTurn(turn: Turn): Promise<Outcome> {
  const settled =
    objectToName(turn) ??
    objectToIgnoreFields(turn) ??
    (await orFail("ManifestApplyFailed", undefined, () => createUnread(turn)));
  if (settled) return settled;
  const found = await orFail("FailedToFindObjInMemberCluster", undefined, () => read(turn));
  if ("result" in found) return found;
  const hasRun = found.live ? undefined : outcomeOfRun(turn);
  if (hasRun) return hasRun;
  const taken = await orFail("FailedToTakeOver", found.live, () => takeOver(turn, found.live));
  if ("result" in taken) return taken;

  const { live } = taken;
  if (turn.strategy.type === "ReportDiff") return orFail("FailedToReportDiff", live, () => reportDiff(turn, live));
  if (live && !isOwnedBy(live, turn.ours)) {
    return { result: "NotTakenOver", message: "The object exists already, and whenToTakeOver is Never.", live };
  }
  const drifted = live && (await orFail("FailedToRunDriftDetection", live, () => findDrift(turn, live)));
  return drifted ?? orFail("ManifestApplyFailed", live, () => checkAndApply(turn, live));
}

async function orFail<T>(result: Outcome["result"], live: Live | undefined, step: () => Promise<T>) {
  return step().catch((error: unknown): Outcome => {
    if (error instanceof Failure) return { result, message: error.explanation, safeMessage: error.message, live };
    if (error instanceof WithheldWrite) return { result: "HeldBack", message: error.message, wish: error.note, live };
    throw error;
  });
}

function objectToName({ target }: Turn): Outcome | undefined {
  if (!target.name) return { result: "FailedToFindObjInMemberCluster", message: "It has no name. Give it one." };
  if (fitInPath(target.namespace, target.name)) return undefined;
  const message = 'Its name and namespace may not be "." or "..", nor contain "/" or "%". Rename it.';
  return { result: "FailedToFindObjInMemberCluster", message };
}

function objectToIgnoreFields({ content }: Turn): Outcome | undefined {
  const fault = faultOfIgnoreFields(content);
  return fault === undefined ? undefined : { result: "ManifestApplyFailed", message: sentence(fault) };
}

/** A namespace that this visit has created is all but empty, so only an object that turns out to exist is read. */
async function createUnread(turn: Turn): Promise<Outcome | undefined> {
  if (!turn.client.isInNewNamespace(turn.target)) return undefined;
  return checkAndApply(turn, undefined).catch((error: unknown) => {
    if (wasRefusedWith(409, error)) return undefined;
    throw error;
  });
}

async function read({ client, resource, target }: Turn): Promise<{ live?: Live }> {
  return isMisplaced(resource, target) ? {} : { live: await client.get(Live, resource, target) };
}

async function reportDiff(turn: Turn, live: Live | undefined): Promise<Outcome> {
  if (!live) {
    const diffs = [{ path: "/", valueInHub: "(the whole object)" }];
    return { result: "FoundDiff", message: "The member has no such object.", diffs };
  }
  const { found: diffs, isDegraded } = await compare(turn, live);
  if (diffs.length === 0) return { result: "NoDiffFound", message: "The object matches the manifest.", live };
  const result = isDegraded ? "FoundDiffInDegradedMode" : "FoundDiff";
  return { result, message: "The object differs from the manifest.", live, diffs };
}

/** A changed manifest overwrites drift, so the gate holds only while the hashes agree. */
async function findDrift(turn: Turn, live: Live): Promise<Outcome | undefined> {
  if (turn.strategy.whenToApply !== "IfNotDrifted") return undefined;
  if (live.metadata.annotations?.[HASH_ANNOTATION] !== hashOf(turn.content)) return undefined;
  const { found: drifts, isDegraded } = await compare(turn, live);
  if (drifts.length === 0 || hasNewReservedKeys(turn, live, drifts)) return undefined;
  const message = "The object was changed on the member. Undo that, or change the manifest to overwrite it.";
  return { result: isDegraded ? "FoundDriftsInDegradedMode" : "FoundDrifts", message, live, drifts };
}

async function checkAndApply(turn: Turn, live: Live | undefined): Promise<Outcome> {
  const objection = objectToPlace(turn) ?? objectToOwners(turn, live);
  if (objection) return { result: "ManifestApplyFailed", message: objection, live };

  const applied = await apply(turn, live);
  const drifts = turn.strategy.comparisonOption === "FullComparison" ? (await compare(turn, applied)).found : undefined;
  return {
    result: "Applied",
    message: "The manifest is applied.",
    live: applied,
    drifts,
    jobRun: recordOfRun(turn, applied),
  };
}

function objectToPlace({ resource, target }: Turn): string | undefined {
  if (!isMisplaced(resource, target)) return undefined;
  return resource.namespaced
    ? `${resource.kind} is a namespaced kind. Give the manifest a namespace.`
    : `${resource.kind} is a cluster-scoped kind. Remove the manifest's namespace.`;
}

function objectToOwners({ content, strategy }: Turn, live: Live | undefined): string | undefined {
  const listed = content.metadata.ownerReferences ?? [];
  const owners = live ? ownersOf(live) : [];
  if (listed.some(isAppliedWork)) return "The manifest lists an AppliedWork as an owner. Remove that reference.";
  if (owners.filter(isAppliedWork).length > 1) return "Another Work owns the object too. Keep it in only one.";
  if (strategy.allowCoOwnership) return undefined;
  if (listed.length > 0) return "The manifest lists an owner. Remove it, or set allowCoOwnership.";
  return owners.length > 1 ? "The object has another owner. Remove it, or set allowCoOwnership." : undefined;
}
