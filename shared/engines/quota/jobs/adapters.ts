import type { OwnerReference } from "#kube/object.ts";
import type { Adapter } from "./adapter.ts";
import { batchJobs } from "./batch.ts";

/** The one place where a kind of job is registered. */
export const adapters: readonly Adapter[] = [batchJobs];

export function adapterFor({ apiVersion, kind }: OwnerReference): Adapter | undefined {
  return adapters.find(({ watch: { resource } }) => resource.apiVersion === apiVersion && resource.kind === kind);
}

/** Subjects and reviews carry no group, so no two adapters may share a kind. */
export function adapterOfKind(kind: string): Adapter | undefined {
  return adapters.find(({ watch }) => watch.resource.kind === kind);
}
