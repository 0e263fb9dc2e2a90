import { mapAt, valueAt } from "./field-paths.ts";

const ARGO_OPTIONS = "argocd.argoproj.io/sync-options";
const FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune";
const HELM_POLICY = "helm.sh/resource-policy";

/**
 * The label or annotation that asks never to delete an object, as `key: value`, or undefined when it has none.
 * Capitals and spaces make no difference, since a mark that is overlooked costs the object.
 */
export function keepMark(metadata: unknown): string | undefined {
  const { labels, annotations } = mapAt(metadata);
  const options = textAt(annotations, ARGO_OPTIONS).split(",");
  if (options.includes("prune=false")) return `${ARGO_OPTIONS}: Prune=false`;
  if (options.includes("delete=false")) return `${ARGO_OPTIONS}: Delete=false`;
  if ([labels, annotations].some((map) => textAt(map, FLUX_PRUNE) === "disabled")) return `${FLUX_PRUNE}: disabled`;
  if (textAt(annotations, HELM_POLICY) === "keep") return `${HELM_POLICY}: keep`;
  return undefined;
}

function textAt(map: unknown, key: string): string {
  const value = valueAt(map, key);
  return typeof value === "string" ? value.replace(/\s/g, "").toLowerCase() : "";
}
