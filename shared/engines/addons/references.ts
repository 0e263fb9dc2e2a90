import { objectKey } from "#kube/object.ts";
import { findSame, overlay, sameKind, unhashed, withHash } from "./configs.ts";
import {
  type AddOn,
  type AddOnStatus,
  isManaged,
  isPlaced,
  type PlacementEntry,
  type Progression,
} from "./facts/add-on.ts";
import type { Config } from "./facts/configs.ts";
import { hashedObject, type Model } from "./model.ts";
import { NO_DEFAULT } from "./names.ts";

/** The add-on's status with the configs that its spec names, each with its hash. */
export function referencesOf(addOn: AddOn, model: Model): AddOnStatus {
  const hashed = <C extends Config>(config: C): C => {
    const object = hashedObject(addOn, config, model);
    return object ? withHash(config, object === "missing" ? "" : object.specHash) : config;
  };
  const defaults = addOn.spec.defaultConfigs.filter(({ name }) => name !== "" && name !== NO_DEFAULT).map(unhashed);
  const known = addOn.status.defaultConfigReferences;
  return {
    defaultConfigReferences: defaults.map((config) => hashed(findSame(known, config) ?? config)),
    installProgressions: progressionsOf(addOn, defaults).map((progression) => ({
      ...progression,
      configReferences: progression.configReferences.map(hashed),
    })),
  };
}

function progressionsOf(addOn: AddOn, defaults: Config[]): Progression[] {
  if (!isPlaced(addOn)) return [];
  if (!isManaged(addOn)) return addOn.status.installProgressions;
  return addOn.spec.installStrategy.placements.map((entry) => {
    const old = findProgression(addOn.status, entry);
    const configReferences = carryOver(old?.configReferences ?? [], overlay(defaults, entry.configs.map(unhashed)));
    return { namespace: entry.namespace, name: entry.name, configReferences, conditions: old?.conditions ?? [] };
  });
}

export function findProgression({ installProgressions }: AddOnStatus, entry: PlacementEntry): Progression | undefined {
  return installProgressions.find((progression) => objectKey(progression) === objectKey(entry));
}

/** A config that replaces another of its kind inherits its last applied and last known good configs. */
function carryOver(old: Progression["configReferences"], configs: Config[]): Progression["configReferences"] {
  const replaced = old.filter((reference) => !findSame(configs, reference));
  return configs.map((config) => {
    const kept = findSame(old, config);
    if (kept) return kept;
    const index = replaced.findIndex((reference) => sameKind(reference, config));
    return index < 0 ? config : { ...replaced.splice(index, 1)[0], ...config };
  });
}
