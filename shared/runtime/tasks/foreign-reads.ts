import { refusal } from "#clusters/refusal.ts";
import type { Bundle, ClusterIo } from "#contract/engine.ts";
import type { Resource } from "#kube/object.ts";
import type { Scope } from "#runtime/scopes.ts";

/** Confines a task on another cluster than its scope's to the reads that its bundles name. Undefined where they name none. */
export function confinedReads(
  { id, engine, cluster: home }: Scope,
  bundles: Iterable<Bundle>,
  cluster: string,
): ((reads: Omit<ClusterIo, "write">) => ClusterIo) | undefined {
  const named = [...bundles]
    .flatMap(({ content }) => engine.foreignReads?.(content, home) ?? [])
    .filter((read) => read.cluster === cluster);
  if (cluster === home || named.length === 0) return undefined;

  const refuse = async () => refusal(403, `${id} may only read what its bundle names on cluster ${cluster}`);
  const isNamed = ({ apiVersion, plural }: Resource, namespace: string | undefined) =>
    named.some(
      (read) =>
        read.namespace === namespace && read.resource.apiVersion === apiVersion && read.resource.plural === plural,
    );
  return (reads) => ({
    get: (resource, name) => (isNamed(resource, name.namespace) ? reads.get(resource, name) : refuse()),
    list: (resource, where) =>
      isNamed(resource, where?.namespace) ? reads.list(resource, { ...where, metadataOnly: true }) : refuse(),
    discover: refuse,
    discoverAll: refuse,
    dryRun: refuse,
    write: refuse,
  });
}
