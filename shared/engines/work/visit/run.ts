import type { TaskResult } from "#contract/engine.ts";
import { isTrue } from "#kube/conditions.ts";
import type { ObjectName } from "#kube/object.ts";
import { TaskClient } from "#toolkit/client.ts";
import { identify, isValid, type Listed, type Manifest } from "../manifests/identify.ts";
import { isTransient, type Outcome } from "../manifests/outcome.ts";
import { processManifest } from "../manifests/process.ts";
import { APPLIED_WORKS, WORKS } from "../names.ts";
import { AppliedWork, Live, type Owner, Work } from "../objects.ts";
import { referenceTo } from "../owners.ts";
import type { Report } from "../progress.ts";
import { previousEntries } from "../status/entries.ts";
import { refuseWork, reportApplied, REPORTING, workStatus, writeWorkStatus } from "../status/report.ts";
import { TRIMMED } from "../status/trim.ts";
import { addFinalizer, finalize } from "./finalizer.ts";
import { reportOf } from "./findings.ts";
import type { Ledger } from "./ledger.ts";
import { isRevised, removeLeftOvers, writeAhead } from "./left-overs.ts";
import { inWaves } from "./waves.ts";
import { withheldIn } from "./withheld.ts";

/** More than a status can list within etcd's limit, and few enough for saved progress to fit one journal entry. */
const MAX_MANIFESTS = 5000;
export const TOO_LARGE = `It has more than ${MAX_MANIFESTS} manifests. Split it into several Works.`;

export async function visitWork(client: TaskClient, ledger: Ledger, name: ObjectName): Promise<TaskResult> {
  const halted = (halt: Report["halt"]) => ({ ...ledger.followNothing(), report: { halt, states: [], findings: [] } });
  const work = await client.get(Work, WORKS, name);
  if (!work) return { progress: halted("Deleting") };
  if (work.metadata.deletionTimestamp) {
    return { ...(await client.unlessWithheld(finalize(client, work, ledger.known))), progress: halted("Deleting") };
  }
  if (work.spec.workload.manifests.length > MAX_MANIFESTS) {
    await client.unlessWithheld(refuseWork(client, work, TOO_LARGE));
    return { progress: halted("TooLarge") };
  }

  const manifests = await identify(client, work.spec.workload.manifests);
  const valid = manifests.filter(isValid);
  // An object is followed before it is first read, so that no change falls between the two.
  if (!valid.every((manifest) => ledger.isFollowed(manifest))) return ledger.postpone(valid);
  return applyWork(client, ledger, (await client.unlessWithheld(addFinalizer(client, work))) ?? work, manifests);
}

async function applyWork(client: TaskClient, ledger: Ledger, found: Work, manifests: Listed[]): Promise<TaskResult> {
  const valid = manifests.filter(isValid);
  const appliedWork = await ensureAppliedWork(client, found);
  if (!appliedWork) return ledger.postpone(valid);
  const before = { work: found, appliedWork };
  const ours = referenceTo(appliedWork);

  if (!(await removeLeftOvers(client, before, manifests, ledger))) return ledger.postpone(valid);
  const work = isRevised(found) && !client.isObserving ? await writeAhead(client, found, manifests) : found;

  const goesOn = ledger.canBuildOn(before) && ledger.report !== undefined;
  const due = goesOn ? stillDue(ledger, work, valid) : valid;
  const outcomes = await processInWaves(client, work, due, ours);

  const findings = { manifests, outcomes, isFinished: outcomes.size === due.length };
  const status = workStatus(work, findings, client.now());
  const report = reportOf(client, { work, status, findings, last: ledger.report, goesOn });
  const results = { manifests: valid, due: new Set(due), done: outcomes, report };
  if (client.isObserving) {
    client.withheld.push(...withheldIn(report, work, findings));
    return ledger.close(before, before, results);
  }
  const after = {
    work: await writeWorkStatus(client, work, status, REPORTING),
    appliedWork: await reportApplied(client, appliedWork, findings),
  };
  return ledger.close(before, after, results);
}

/**
 * One that exists is never replaced: the garbage collector would delete its objects. Undefined where the Work was deleted
 * while one was created, since nothing would then remove what that came to own.
 */
async function ensureAppliedWork(client: TaskClient, { metadata }: Work): Promise<AppliedWork | undefined> {
  const { name, namespace } = metadata;
  const found = await client.get(AppliedWork, APPLIED_WORKS, { name });
  if (found) return found;
  const body = { spec: { workName: name, workNamespace: namespace } };
  const reason = "Own the objects of its Work";
  const creation = client.write(AppliedWork, {
    verb: "create",
    resource: APPLIED_WORKS,
    target: { name },
    body,
    reason,
  });
  const created = await client.unlessWithheld(creation);
  // An observer goes on with one that owns nothing, as a new one would.
  if (!created) return { metadata: { name, uid: "", resourceVersion: "" }, status: { appliedResources: [] } };
  const latest = await client.get(Live, WORKS, metadata);
  return latest?.metadata.uid === metadata.uid && !latest.metadata.deletionTimestamp ? created : undefined;
}

function stillDue(ledger: Ledger, work: Work, manifests: Manifest[]): Manifest[] {
  // Failures wait for the end, or they could use up every invocation.
  if (ledger.isUnfinished) return manifests.filter((manifest) => ledger.hasChanged(manifest));
  // Only a whole visit can tell whether the details fit again.
  if (isTrue(work.status.conditions, TRIMMED.type)) return manifests;
  const states = ledger.report?.states ?? [];
  return manifests.filter(
    (manifest) => ledger.hasChanged(manifest) || isTransient(states[manifest.identifier.ordinal]),
  );
}

/** Stops early where time runs short. */
async function processInWaves(client: TaskClient, work: Work, manifests: Manifest[], ours: Owner) {
  const strategy = work.spec.applyStrategy;
  const hasWork = workFinder(client, work.metadata.namespace);
  const shared = { client, strategy, ours, hasWork, isRevised: isRevised(work) };
  const entryOf = previousEntries(work);
  const outcomes = new Map<Listed, Outcome>();
  for (const wave of strategy.type === "ReportDiff" ? [manifests] : inWaves(manifests)) {
    const isDone = await client.inParallel(wave, async (manifest) => {
      outcomes.set(manifest, await processManifest({ ...manifest, ...shared, entry: entryOf(manifest) }));
    });
    if (!isDone) break;
  }
  return outcomes;
}

/** Reads each Work once, however many objects it holds. */
function workFinder(client: TaskClient, namespace: string | undefined): (name: string) => Promise<boolean> {
  const answers = new Map<string, Promise<boolean>>();
  return (name) => {
    const answer = answers.get(name) ?? client.get(Live, WORKS, { namespace, name }).then(Boolean);
    answers.set(name, answer);
    return answer;
  };
}
