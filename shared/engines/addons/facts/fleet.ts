import * as z from "zod";
import { Condition, findCondition } from "#kube/conditions.ts";
import { Metadata } from "#kube/object.ts";
import { filterKeys, Labels } from "#kube/selectors.ts";
import { unlessThrown } from "#util/errors.ts";
import {
  ADD_ON_LABEL,
  ADD_ON_NAMESPACE_LABEL,
  GROUP,
  GROUP_INDEX_LABEL,
  GROUP_NAME_LABEL,
  PLACEMENT_LABEL,
  SPEC_HASH_ANNOTATION,
} from "../names.ts";

/** Keeps the add-on annotations and the listed others. */
export function addOnAnnotations(...others: string[]) {
  const isKept = (key: string) => key.startsWith(GROUP) || others.includes(key);
  return Labels.transform((all) => filterKeys(all, isKept)).default({});
}

/** The JSON object of strings in an annotation, if that is what it holds. */
export function parseTextMap(annotation = "{}"): Labels | undefined {
  return unlessThrown(() => Labels.parse(JSON.parse(annotation)));
}

const text = z.string().optional();

export const IntOrString = z.union([z.int(), z.string()]);

export const ManagedCluster = z.object({ metadata: Metadata.extend({ annotations: addOnAnnotations() }) });
export type ManagedCluster = z.infer<typeof ManagedCluster>;

const GroupStrategy = z.object({ clustersPerDecisionGroup: IntOrString.optional() });

export const Placement = z.object({
  metadata: Metadata,
  spec: z.object({ decisionStrategy: z.object({ groupStrategy: GroupStrategy.optional() }).optional() }).default({}),
  status: z
    .object({
      numberOfSelectedClusters: z.int().optional(),
      conditions: z.array(z.object({ type: z.string(), status: z.string(), reason: text })).default([]),
    })
    .prefault({}),
});
export type Placement = z.infer<typeof Placement>;

export const PlacementDecision = z
  .object({
    metadata: Metadata.extend({
      labels: z.object({ [PLACEMENT_LABEL]: text, [GROUP_INDEX_LABEL]: text, [GROUP_NAME_LABEL]: text }).default({}),
    }),
    status: z.object({ decisions: z.array(z.object({ clusterName: z.string() })).nullish() }).default({}),
  })
  .transform(({ metadata, status }) => ({
    metadata,
    clusters: (status.decisions ?? []).map(({ clusterName }) => clusterName),
  }));
export type PlacementDecision = z.infer<typeof PlacementDecision>;

/** A ManifestWork that deploys an add-on's agent. */
export const Work = z
  .object({
    metadata: Metadata.extend({
      labels: z.object({ [ADD_ON_LABEL]: z.string(), [ADD_ON_NAMESPACE_LABEL]: text }),
      annotations: z.object({ [SPEC_HASH_ANNOTATION]: text }).default({}),
    }),
    status: z.object({ conditions: z.array(Condition).optional() }).default({}),
  })
  .transform(({ metadata: { annotations, ...metadata }, status }) => ({
    metadata,
    specHashes: parseTextMap(annotations[SPEC_HASH_ANNOTATION]),
    isReady: ["Applied", "Available"].every((type) => {
      const condition = findCondition(status.conditions, type);
      return condition?.status === "True" && condition.observedGeneration === metadata.generation;
    }),
  }));
export type Work = z.infer<typeof Work>;
