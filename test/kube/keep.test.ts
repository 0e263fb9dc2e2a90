import { expect, test } from "vitest";
import { keepMark } from "../../shared/kube/keep.ts";

const ARGO = "argocd.argoproj.io/sync-options";
const FLUX = "kustomize.toolkit.fluxcd.io/prune";
const HELM = "helm.sh/resource-policy";

test.each([
  ["Argo CD's Prune=false", { annotations: { [ARGO]: "Prune=false" } }, `${ARGO}: Prune=false`],
  ["one option among several", { annotations: { [ARGO]: "Replace=true, Delete=false " } }, `${ARGO}: Delete=false`],
  ["Flux's annotation", { annotations: { [FLUX]: "disabled" } }, `${FLUX}: disabled`],
  ["Flux's label", { labels: { [FLUX]: "Disabled" }, annotations: { [FLUX]: "enabled" } }, `${FLUX}: disabled`],
  ["Helm's policy", { annotations: { [HELM]: " Keep\n" } }, `${HELM}: keep`],
])("%s keeps an object", (_name, metadata, mark) => {
  expect(keepMark(metadata)).toBe(mark);
});

test.each([
  ["no metadata", undefined],
  ["empty metadata", { labels: null, annotations: null }],
  ["other options of Argo CD", { annotations: { [ARGO]: "Prune=true,PruneLast=false,NoPrune=false" } }],
  ["pruning that Flux is told to do", { labels: { [FLUX]: "enabled" } }],
  ["another policy of Helm", { annotations: { [HELM]: "delete" } }],
  ["a label where the tool reads an annotation", { labels: { [HELM]: "keep" } }],
])("%s keeps nothing", (_name, metadata) => {
  expect(keepMark(metadata)).toBeUndefined();
});
