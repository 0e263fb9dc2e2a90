import type { Served } from "#contract/engine.ts";
import { wasRefusedWith } from "#toolkit/answers.ts";
import type { Namespace } from "../bundle.ts";
import { isEnabled, NAMESPACE_KEEPER } from "../integrations.ts";
import { NAMESPACES } from "../names.ts";
import { Live } from "../objects.ts";
import { resolveKind } from "../planning/kinds.ts";
import type { ReconcileContext } from "./context.ts";
import type { Leftover } from "./leftovers.ts";
import type { Finding } from "./report.ts";

/** `new`: this reconcile creates it, or would. `missing`: objects have to wait for it. */
export type Presence = "present" | "new" | "missing";

export interface NamespaceState {
  presence: Presence;
  /** The namespace, where it exists and stays. */
  existing?: { resource: Served; live: Live };
  /** The namespace, where its file says to delete it. */
  toDelete?: Leftover;
}

/** Creates the namespace where it is absent. */
export async function ensureNamespace(context: ReconcileContext, namespace: Namespace): Promise<NamespaceState> {
  const { client, report, cluster } = context;
  const { name } = namespace;
  const project = resolveKind("Project.project.openshift.io", await client.discoverAll());
  const resource = project && !name.startsWith("openshift-") ? { ...project, quotable: true } : NAMESPACES;
  const isOurs = !namespace.managedByExternal && isEnabled(cluster, NAMESPACE_KEEPER);
  let live: Live | undefined;
  try {
    live = await client.get(Live, resource, { name });
  } catch (error) {
    // Credentials that are confined to a namespace may not read the Namespace itself.
    if (wasRefusedWith(403, error) && !namespace.delete) return { presence: "present" };
    throw error;
  }

  const found = (state: Finding["state"], verdict: Finding["verdict"]) =>
    report.add({ integration: NAMESPACE_KEEPER.name, kind: resource.kind, name, resource, state, verdict });
  if (live?.metadata.deletionTimestamp) return { presence: "missing" };
  if (namespace.delete) {
    const identity = { integration: NAMESPACE_KEEPER.name, kind: resource.kind, resource };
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

async function create({ client, isObserving }: ReconcileContext, resource: Served, finding: Finding): Promise<void> {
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
