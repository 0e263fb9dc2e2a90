import { plain, pythonText } from "#jinja/exact.ts";
import type { ObjectName } from "#kube/object.ts";
import { Failure, Refused } from "#toolkit/answers.ts";
import { discover } from "../client.ts";
import { asMap } from "../manifests/hash.ts";
import { annotationOf, ANNOTATIONS, Live } from "../objects.ts";
import { compare } from "../planning/compare.ts";
import { whenPresent } from "../planning/decisions.ts";
import { Application } from "../writing/application.ts";
import { apply, preview, type Preview } from "../writing/apply.ts";
import { hasRun, recordRun } from "../writing/job-runs.ts";
import { againOnConflict, type Context, type Presence } from "./context.ts";
import type { Pair } from "./inventory.ts";
import { block, type Finding } from "./report.ts";

/** Compares one desired object with the live one, and applies it where the callers' rules say so. */
export async function reconcileObject(context: Context, pair: Pair, presence: Presence): Promise<void> {
  const { client, report, isObserving } = context;
  const { bucket, desired } = pair;
  const identity = { integration: bucket.desiredSet.integration.name, kind: bucket.kind, name: desired.name };
  const finding = report.add({ ...identity, resource: pair.resource, state: "new", verdict: "apply" });
  if (presence === "missing" && !pair.live) return awaitNamespace(context, finding);

  const step = async (isRetry: boolean) => {
    // Its CRD may have arrived since the cluster was asked for its kinds.
    const resource = pair.resource ?? (isObserving ? undefined : await discover(client, desired));
    if (!resource) return reportUnservedKind(context, pair, finding);
    finding.resource = resource;
    const target = { namespace: resource.namespaced ? context.namespace?.name : undefined, name: desired.name };
    requireNamespace(desired, target);
    const live = isRetry ? await client.get(Live, resource, target) : pair.live;
    const { integration } = bucket.desiredSet;
    // Recorded before anything can fail, since a TTL may remove the Job at any moment.
    if (live && !isObserving) await recordRun(context, live, bucket.desired);
    if (await hasRun(context, desired, live)) return markJobAsRun(finding);

    const ignored = live ? await client.otherControllers.fieldsOf(plain(desired.manifest), live) : [];
    const application = new Application({ ...context, integration, desired, resource, target, live, ignored });
    const applied = await compareAndApply(context, application, finding);
    if (applied) await recordRun(context, applied, bucket.desired);
  };
  await report.attempt(() => againOnConflict(step).catch(redactFor(desired)), finding);
}

/** Answers with the object, if it has written it. */
async function compareAndApply(
  context: Context,
  application: Application,
  finding: Finding,
): Promise<Live | undefined> {
  const { options, isObserving, report } = context;
  const { live, integration, manifest, ignored } = application;
  if (live?.metadata.deletionTimestamp) {
    report.waits.add("removal");
    block(finding, "It is being deleted, and is created again once its finalizers let it go.");
    return undefined;
  }

  let previewed: Preview | undefined;
  finding.state = live ? compare(integration, manifest, live, ignored) : "new";
  if (finding.state === "drifted") {
    // Only the server knows which values it rewrites or drops.
    previewed = await preview(context, application);
    if (previewed.changesNothing) finding.state = "identical";
  }
  finding.holder = live && annotationOf(live, "caller");
  const state = finding.state === "identical" ? "identical" : "changed";
  finding.verdict = live ? whenPresent(state, finding.holder, options, isObserving) : "apply";

  if (finding.verdict === "conflict") {
    finding.remark = `resource '${finding.kind}/${finding.name}' present and managed by another caller: ${finding.holder ?? "None"}`;
    report.error(finding.remark);
  } else if (finding.verdict === "apply" && isObserving) {
    const { changes, approximate, remark } = previewed ?? (await preview(context, application));
    Object.assign(finding, { outcome: "planned", changes, approximate, remark });
    if (application.recycles) context.followUps.plan(application.recycles);
  } else if (finding.verdict === "apply") {
    return apply(context, application, finding);
  } else {
    await recordSecretUse(context, application);
  }
  return undefined;
}

function markJobAsRun(finding: Finding): void {
  const remark = "It has run, and is gone. Change its manifest to run it again.";
  Object.assign(finding, { state: "identical", verdict: "nothing", remark });
}

/** On a cluster-scoped object a namespace means nothing, and kubectl too passes over it. */
function requireNamespace({ kind, name, manifest, file }: Pair["desired"], { namespace }: ObjectName): void {
  const written = pythonText(asMap(manifest.metadata).namespace ?? "");
  if (!namespace || !written || written === namespace) return;
  throw new Failure(
    `${kind}/${name} names the namespace ${written}, but the tree lists it in ${namespace}, so it is not applied. ` +
      `Remove its metadata.namespace, or list it in ${written} (${file})`,
  );
}

function awaitNamespace({ report }: Context, finding: Finding): void {
  report.waits.add("namespace");
  report.warn("namespace does not exist (yet).");
  block(finding, "Its namespace does not exist (yet).");
}

function reportUnservedKind(
  { isObserving, report }: Context,
  { desired: { apiVersion, kind, name } }: Pair,
  finding: Finding,
): void {
  const remark = `The cluster does not serve ${kind} in "${apiVersion}". Install its CRD, or correct the apiVersion.`;
  report.waits.add("kind");
  if (!isObserving) throw new Failure(`error applying ${kind} ${name}: ${remark}`);
  Object.assign(finding, { outcome: "planned", remark });
}

function redactFor({ kind, name }: Pair["desired"]): (error: unknown) => never {
  return (error) => {
    if (kind !== "Secret" || !(error instanceof Refused) || error.refusal.unknownFields) throw error;
    const { status } = error.refusal;
    throw new Failure(`error applying Secret ${name}: REDACTED${status === 422 ? "" : ` (status ${status})`}`);
  };
}

/** An apply records whether an object holds values from the secret store. This does so for one that needs no apply. */
async function recordSecretUse({ client, isObserving }: Context, application: Application): Promise<void> {
  const { live, resource, callsVault } = application;
  // A Secret's data is never shown, so adopting one takes no write.
  if (isObserving || !live || resource.kind === "Secret") return;
  if (callsVault === (annotationOf(live, "fromSecretStore") !== undefined)) return;
  const body = { metadata: { annotations: { [ANNOTATIONS.fromSecretStore]: callsVault ? "true" : null } } };
  const reason = `Record that it ${callsVault ? "holds" : "no longer holds"} values from the secret store`;
  await client.write(Live, { verb: "merge", resource, target: live.metadata, body, reason });
}
