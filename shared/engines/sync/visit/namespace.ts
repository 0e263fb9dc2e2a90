import type { Served } from "#contract/engine.ts";
import { wasRefusedWith } from "#toolkit/answers.ts";
import type { Namespace } from "../bundle.ts";
import { isEnabled, NAMESPACE_KEEPER } from "../integrations.ts";
import { NAMESPACES } from "../names.ts";
import { Live } from "../objects.ts";
import { resolveKind } from "../planning/kinds.ts";
import type { Leftover } from "./leftovers.ts";
import type { Finding } from "./report.ts";
import type { Visit } from "./visit.ts";

/** `new`: this visit creates it, or would. `missing`: objects have to wait for it. */
export type Presence = "present" | "new" | "missing";

export interface KeptNamespace {
  presence: Presence;
  /** The namespace, where it exists and stays. */
  staying?: { resource: Served; live: Live };
  /** The namespace, where its file says to delete it. */
  going?: Leftover;
}

/** Creates the namespace where it is absent. */
export async function keepNamespace(visit: Visit, namespace: Namespace): Promise<KeptNamespace> {
  const { client, report, cluster } = visit;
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
    return { presence: "missing", going: live && isOurs ? { ...identity, live, isUnwanted } : undefined };
  }
  if (live || !isOurs) {
    found(live ? "identical" : "new", "nothing");
    return live ? { presence: "present", staying: { resource, live } } : { presence: "missing" };
  }
  const finding = found("new", "apply");
  await report.attempt(() => create(visit, resource, finding), finding);
  return { presence: finding.outcome === "failed" ? "missing" : "new" };
}

async function create({ client, isObserving }: Visit, resource: Served, finding: Finding): Promise<void> {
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
