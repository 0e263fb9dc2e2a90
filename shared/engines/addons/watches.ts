import type * as z from "zod";
import type { Fact, Facts, Watch } from "#contract/engine.ts";
import { AddOn, AddOnV1alpha1 } from "./facts/add-on.ts";
import { ConfigObject } from "./facts/configs.ts";
import { ManagedCluster, Placement, PlacementDecision, Work } from "./facts/fleet.ts";
import { Installation } from "./facts/installation.ts";
import { ADD_ON_LABEL, CLUSTER_GROUP, GROUP } from "./names.ts";

const V1BETA1 = `${GROUP}/v1beta1`;
export const V1ALPHA1 = `${GROUP}/v1alpha1`;

function watch<F extends Fact>(apiVersion: string, kind: string, schema: z.ZodType<F>, quotable = true): Watch<F> {
  return { resource: { apiVersion, kind, plural: `${kind.toLowerCase()}s`, quotable }, schema };
}

/** Not quotable: variables and manifests hold environment values. */
function addOnKinds(apiVersion: string, addOnSchema: z.ZodType<AddOn>) {
  return {
    addOns: watch(apiVersion, "ClusterManagementAddOn", addOnSchema),
    installations: watch(apiVersion, "ManagedClusterAddOn", Installation),
    deploymentConfigs: { ...watch(apiVersion, "AddOnDeploymentConfig", ConfigObject, false), optional: true },
    templates: { ...watch(apiVersion, "AddOnTemplate", ConfigObject, false), optional: true },
  };
}

const current = addOnKinds(V1BETA1, AddOn);
const legacy = addOnKinds(V1ALPHA1, AddOnV1alpha1);

const fleet = {
  clusters: { ...watch(`${CLUSTER_GROUP}/v1`, "ManagedCluster", ManagedCluster), metadataOnly: true },
  placements: watch(`${CLUSTER_GROUP}/v1beta1`, "Placement", Placement),
  decisions: watch(`${CLUSTER_GROUP}/v1beta1`, "PlacementDecision", PlacementDecision),
  works: { ...watch("work.open-cluster-management.io/v1", "ManifestWork", Work, false), selector: ADD_ON_LABEL },
};

export const schemas = [current, legacy, fleet].flatMap((set) => Object.values<Watch>(set).map(({ schema }) => schema));

/** Everything that the engine reads, each kind in the newest version that this hub serves. */
export type Watches = ReturnType<typeof readWatches>;

export function readWatches(facts: Facts) {
  const served = (kind: keyof typeof current) =>
    facts.isServed(current[kind]) === false && facts.isServed(legacy[kind]) !== false ? legacy : current;
  const { addOns, installations } = served("addOns");
  const { deploymentConfigs } = served("deploymentConfigs");
  const { templates } = served("templates");
  return { ...fleet, addOns, installations, deploymentConfigs, templates };
}

/** While v1beta1 of a kind is not served, both versions are watched, so that the arrival of either is noticed. */
export function watches(facts: Facts): Watch[] {
  const read = Object.values<Watch>(readWatches(facts));
  const awaited = (["addOns", "deploymentConfigs", "templates"] as const)
    .filter((kind) => facts.isServed(current[kind]) === false)
    .flatMap<Watch>((kind) => [current[kind], legacy[kind]])
    .filter((other) => !read.includes(other));
  return [...read, ...awaited.map((other) => ({ ...other, optional: true }))];
}
