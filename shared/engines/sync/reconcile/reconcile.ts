import type { Served } from "#contract/engine.ts";
import { Failure, wasRefusedWith } from "#toolkit/answers.ts";
import type { Namespace } from "../bundle.ts";
import { openClient } from "../client.ts";
import { isEnabled, NAMESPACE_INTEGRATION, TOKEN_REQUESTS } from "../integrations.ts";
import { NAMESPACES } from "../names.ts";
import { Live } from "../objects.ts";
import { resolveKind } from "../planning/kinds.ts";
import type { SyncTarget } from "../targets.ts";
import { finishFollowUps } from "../writing/finish.ts";
import {
  type Context,
  type Finding,
  type OtherCounts,
  type Presence,
  processAll,
  type ReconcileInputs,
  Report,
} from "./context.ts";
import { type Bucket, desiredSetsOf, readBuckets } from "./inventory.ts";
import { reconcileObject } from "./object.ts";
import {
  assessDeletions,
  type Deletion,
  endHolds,
  holdRiskyDeletions,
  type Leftover,
  leftoversIn,
  prune,
} from "./prune.ts";

/** Other objects refer to these kinds, so they are applied first. */
const APPLIED_FIRST = new Set([
  "CustomResourceDefinition",
  "ServiceAccount",
  "Secret",
  "ConfigMap",
  "Role",
  "ClusterRole",
]);

/** What the caller's other targets on the cluster have found. */
interface OtherTargets {
  changeCounts: OtherCounts;
  /** The integrations whose objects are to be left alone. */
  skipped?: ReadonlySet<string>;
}

/** A reconcile that has read what is live, and has yet to apply or delete any object. */
export interface PreparedReconcile {
  report: Report;
  finish(others: OtherTargets): Promise<Report>;
}

interface Inventory {
  context: Context;
  namespace: NamespaceState;
  buckets: Bucket[];
  deletions: Deletion[];
}

/** Reads what one target declares and what is live. `finish` then applies and prunes, or plans that while observing. */
export async function prepareReconcile(inputs: ReconcileInputs, target: SyncTarget): Promise<PreparedReconcile> {
  const report = new Report(target);
  let inventory: Inventory | undefined;
  try {
    const client = openClient(await inputs.connect(target.cluster, report.privileged), inputs);
    await client.discoverAll();
    inventory = await report.attempt(() => takeInventory({ ...inputs, ...target, client, report }));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    report.error(error.message, "cluster");
  }
  return {
    report,
    async finish({ changeCounts, skipped = new Set() }) {
      await report.attempt(() => inventory && applyInventory(withoutObjectsOf(skipped, inventory), changeCounts));
      return report;
    },
  };
}

async function takeInventory(context: Context): Promise<Inventory> {
  const namespace: NamespaceState = context.namespace
    ? await ensureNamespace(context, context.namespace)
    : { presence: "present" };
  const { presence, toDelete } = namespace;
  const isEmpty = presence === "missing" || (presence === "new" && context.isObserving);
  const buckets = context.namespace?.delete ? [] : await readBuckets(context, await desiredSetsOf(context), isEmpty);
  context.report.counts.push(...buckets.flatMap(countOf));

  const pruned = presence === "missing" ? [] : leftoversIn(context, buckets);
  const deletions = await assessDeletions(
    context,
    toDelete ? [toDelete] : pruned,
    buckets.flatMap(({ pairs }) => pairs),
  );
  return { context, namespace, buckets, deletions };
}

function withoutObjectsOf(skipped: ReadonlySet<string>, inventory: Inventory): Inventory {
  const { report } = inventory.context;
  const buckets = inventory.buckets.map((bucket) => {
    const { name } = bucket.desiredSet.integration;
    if (!skipped.has(name)) return bucket;
    report.isUnfinished = true;
    report.warn(`skipping realize_data for cluster with errors: a read failed, so ${name} changes nothing.`, "cluster");
    return { ...bucket, pairs: [] };
  });
  return {
    ...inventory,
    buckets,
    deletions: inventory.deletions.filter(({ integration }) => !skipped.has(integration)),
  };
}

async function applyInventory(
  { context, namespace, buckets, deletions }: Inventory,
  changeCounts: OtherCounts,
): Promise<void> {
  const { presence, existing } = namespace;
  // 1. Hold the deletions that look like an accident.
  await holdRiskyDeletions(context, deletions, changeCounts);
  // 2. Apply what is missing or has changed.
  const pairs = buckets.flatMap((bucket) => bucket.pairs);
  for (const isFirst of [true, false]) {
    const wave = pairs.filter(({ desired }) => APPLIED_FIRST.has(desired.kind) === isFirst);
    await processAll(context, wave, (pair) => reconcileObject(context, pair, presence));
  }
  await endHolds(context, existing ? [existing, ...pairs] : pairs);
  // 3. Take the follow-up steps of those writes, such as restarts.
  if (context.namespace && presence !== "missing") await finishFollowUps(context, context.namespace.name);
  // 4. Delete what the tree no longer declares.
  await prune(context, deletions);
}

function countOf({ desiredSet: { integration, isIdle }, kind, live, desired }: Bucket) {
  if (isIdle || integration === TOKEN_REQUESTS) return [];
  return { integration: integration.name, kind, current: live.size, desired: desired.length };
}

interface NamespaceState {
  presence: Presence;
  /** The namespace, where it exists and stays. */
  existing?: { resource: Served; live: Live };
  /** The namespace, where its file says to delete it. */
  toDelete?: Leftover;
}

/** Creates the namespace where it is absent. */
async function ensureNamespace(context: Context, namespace: Namespace): Promise<NamespaceState> {
  const { client, report, cluster } = context;
  const { name } = namespace;
  const project = resolveKind("Project.project.openshift.io", await client.discoverAll());
  const resource = project && !name.startsWith("openshift-") ? { ...project, quotable: true } : NAMESPACES;
  const isOurs = !namespace.managedByExternal && isEnabled(cluster, NAMESPACE_INTEGRATION);
  let live: Live | undefined;
  try {
    live = await client.get(Live, resource, { name });
  } catch (error) {
    // Credentials that are confined to a namespace may not read the Namespace itself.
    if (wasRefusedWith(403, error) && !namespace.delete) return { presence: "present" };
    throw error;
  }

  const found = (state: Finding["state"], verdict: Finding["verdict"]) =>
    report.add({ integration: NAMESPACE_INTEGRATION.name, kind: resource.kind, name, resource, state, verdict });
  if (live?.metadata.deletionTimestamp) return { presence: "missing" };
  if (namespace.delete) {
    const identity = { integration: NAMESPACE_INTEGRATION.name, kind: resource.kind, resource };
    const isUnwanted = ({ metadata }: Live) => !metadata.deletionTimestamp;
    return { presence: "missing", toDelete: live && isOurs ? { ...identity, live, isUnwanted } : undefined };
  }
  if (live || !isOurs) {
    found(live ? "identical" : "new", "nothing");
    return live ? { presence: "present", existing: { resource, live } } : { presence: "missing" };
  }
  const finding = found("new", "apply");
  await report.attempt(() => create(context, resource, finding), finding);
  return { presence: finding.outcome === "failed" ? "missing" : "new" };
}

async function create({ client, isObserving }: Context, resource: Served, finding: Finding): Promise<void> {
  finding.outcome = isObserving ? "planned" : "done";
  if (isObserving) return;
  const asked = resource === NAMESPACES ? resource : { ...resource, kind: "ProjectRequest", plural: "projectrequests" };
  const reason = "Create the namespace that the tree declares";
  try {
    const created = await client.write(Live, {
      verb: "create",
      resource: asked,
      target: { name: finding.name },
      body: {},
      reason,
    });
    finding.written = created.metadata.resourceVersion;
  } catch (error) {
    if (!wasRefusedWith(409, error)) throw error;
  }
}
