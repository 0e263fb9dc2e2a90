import type { KubeObject } from "#infra/local/sandbox/kube.ts";
import { ADDONS_CRDS, ADDONS_V1ALPHA1_CRDS } from "./addons.ts";
import { QUOTA_CRDS } from "./quota.ts";
import { QUOTA_V1BETA1_CRDS } from "./quota-v1beta1.ts";
import { WORK_CRDS } from "./work.ts";

/** By engine. A name with a version after it is the same kinds as an older release serves them. */
export const CRD_SETS: Record<string, readonly KubeObject[]> = {
  quota: QUOTA_CRDS,
  "quota/v1beta1": QUOTA_V1BETA1_CRDS,
  addons: ADDONS_CRDS,
  "addons/v1alpha1": ADDONS_V1ALPHA1_CRDS,
  work: WORK_CRDS,
};

export const CURRENT_CRDS = Object.entries(CRD_SETS).flatMap(([name, crds]) => (name.includes("/") ? [] : crds));
