import type { OwnerReference } from "#kube/object.ts";
import type { Adapter } from "./adapter.ts";
import { batchJobs } from "./batch.ts";

export const adapters: readonly Adapter[] = [batchJobs];

export function adapterFor({ apiVersion, kind }: OwnerReference): Adapter | undefined {
  return adapters.find(({ watch: { resource } }) => resource.apiVersion === apiVersion && resource.kind === kind);
}
