import type { Served } from "#engine";
import { wasRefusedWith } from "#toolkit/answers.ts";
import type { Namespace } from "../bundle.ts";
import { isEnabled, NAMESPACE_KEEPER } from "../integrations.ts";
import { NAMESPACES } from "../names.ts";
import type { Live } from "../objects.ts";
import { resolveKind } from "../planning/kinds.ts";
import { mayDelete } from "./prune.ts";
import type { Finding } from "./report.ts";
import type { Visit } from "./visit.ts";

/** `new`: this visit creates it, or would. `missing`: objects have to wait for it. */
export type Presence = "present" | "new" | "missing";

/** Creates the namespace where it is absent, and deletes it where its file says so. */
export async function keepNamespace(visit: Visit, namespace: Namespace): Promise<Presence> {
  const { client, report, cluster } = visit;
  const { name } = namespace;
  const project = resolveKind("Project.project.openshift.io", await client.served());
  const resource = project && !name.startsWith("openshift-") ? { ...project, quotable: true } : NAMESPACES;
  const isOurs = !namespace.managedByExternal && isEnabled(cluster, NAMESPACE_KEEPER);
  let live: Live | undefined;
  try {
    live = await client.get(resource, { name });
  } catch (error) {
    // Credentials that are confined to a namespace may not read the Namespace itself.
    if (wasRefusedWith(403, error) && !namespace.delete) return "present";
    throw error;
  }

  const found = (state: Finding["state"], verdict: Finding["verdict"]) =>
    report.add({ integration: NAMESPACE_KEEPER.name, kind: resource.kind, name, resource, state, verdict });
  if (live?.metadata.deletionTimestamp) return "missing";
  if (namespace.delete) {
    if (live && isOurs) await remove(visit, resource, live, found("undesired", "delete"));
    return "missing";
  }
  if (live || !isOurs) {
    found(live ? "identical" : "new", "nothing");
    return live ? "present" : "missing";
  }
  const finding = found("new", "apply");
  await report.attempt(() => create(visit, resource, finding), finding);
  return finding.outcome === "failed" ? "missing" : "new";
}

async function create({ client, dryRun }: Visit, resource: Served, finding: Finding): Promise<void> {
  finding.outcome = dryRun ? "planned" : "done";
  if (dryRun) return;
  const asked = resource === NAMESPACES ? resource : { ...resource, kind: "ProjectRequest", plural: "projectrequests" };
  const reason = "Create the namespace that the tree declares";
  try {
    const created = await client.write({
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

async function remove(visit: Visit, resource: Served, live: Live, finding: Finding): Promise<void> {
  if (!(await mayDelete(visit, finding))) return;
  const reason = "The tree marks the namespace for deletion";
  finding.outcome = "done";
  await visit.report.attempt(() => visit.client.delete({ resource, target: live.metadata, reason }), finding);
}
