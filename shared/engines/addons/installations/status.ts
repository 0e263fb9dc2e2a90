import type { Update } from "#contract/engine.ts";
import { type Condition, type ConditionState, findCondition, setCondition } from "#kube/conditions.ts";
import {
  compareKinds,
  describeVersion,
  findSame,
  isApplied,
  sameConfigs,
  sameObject,
  unhashed,
  withHash,
} from "../configs.ts";
import { type AddOn, isManaged } from "../facts/add-on.ts";
import type { Config } from "../facts/configs.ts";
import type { HandedConfig, Installation } from "../facts/installation.ts";
import { hashedObject, type Model } from "../model.ts";
import { isTimedOut, isWaiting, type Position } from "../rollout/position.ts";
import { servedReferences } from "../versions.ts";
import { progressOf } from "./progress.ts";

const CONFIGURED = {
  type: "Configured",
  status: true,
  reason: "ConfigurationsConfigured",
  message: "Configurations configured",
};
const NOT_CONFIGURED = {
  type: "Configured",
  status: false,
  reason: "ConfigurationsNotConfigured",
  message: "Configurations updated and not configured yet",
};

/** An installation, with what the rollout makes of it. One that is in no rollout has no position. */
interface Turn {
  installation: Installation;
  position: Position | undefined;
  isGiven: boolean;
}

interface Status {
  configReferences: HandedConfig[];
  conditions: readonly Condition[];
}

/** One write for an installation's configs, hashes and progress. It is a claim if it gives a slot. */
export function statusWrite(addOn: AddOn, turn: Turn, model: Model): Update | undefined {
  const { installation, position, isGiven } = turn;
  const old = installation.status;
  const handed = isGiven && position ? merge(old.configReferences, position.desired) : old.configReferences;
  const hashed = handed.map((config) => observe(config, installation, addOn, model));
  const { configReferences, conditions } = isManaged(addOn)
    ? report(turn, hashed, model)
    : { configReferences: hashed, conditions: old.conditions };

  // Each step keeps the identity of what it leaves as it is.
  const changed = conditions.filter((condition) => !old.conditions.includes(condition));
  const hasSameReferences = !isGiven && configReferences.every((one, index) => one === old.configReferences[index]);
  if (changed.length === 0 && hasSameReferences) return undefined;

  const { resource } = model.watches.installations;
  const references = hasSameReferences ? undefined : servedReferences(resource, configReferences);
  return {
    verb: "merge",
    resource,
    target: installation.metadata,
    subresource: "status",
    body: { status: { configReferences: references, conditions } },
    reason: isGiven ? describeHandOut(configReferences) : describeReport(changed),
    spends: isGiven ? { slots: 1 } : undefined,
    isLowPriority: hasSameReferences && onlyExplainsWait(turn, changed),
  };
}

/** Progress counts towards a rollout only once the installation has been handed something. */
function onlyExplainsWait({ installation, position }: Turn, changed: readonly Condition[]): boolean {
  if (!position || !isWaiting(position)) return false;
  return installation.status.configReferences.length === 0 || changed.every(({ type }) => type === "Configured");
}

/** Entries that stay keep their order and their record. New ones follow within their kind. */
function merge(old: readonly HandedConfig[], desired: readonly Config[]): HandedConfig[] {
  const place = (config: Config) => old.findIndex((other) => sameObject(other, config));
  const kept = desired.filter((config) => place(config) >= 0).sort((a, b) => place(a) - place(b));
  return [...kept, ...desired.filter((config) => place(config) < 0)].sort(compareKinds).map((config) => {
    const { group, resource, desiredConfig } = config;
    return { group, resource, lastObservedGeneration: 0, ...findSame(old, config), desiredConfig };
  });
}

/** The hash of an override follows its object at once, outside any rollout. */
function observe(config: HandedConfig, { spec }: Installation, addOn: AddOn, model: Model): HandedConfig {
  const object = hashedObject(addOn, config, model);
  if (!object || object === "missing") return config;
  const { generation = 0 } = object.metadata;
  const observed =
    config.lastObservedGeneration === generation ? config : { ...config, lastObservedGeneration: generation };
  return findSame(spec.configs.map(unhashed), config) ? withHash(observed, object.specHash) : observed;
}

function report(turn: Turn, configs: HandedConfig[], model: Model): Status {
  const { status } = turn.installation;
  const progress = progressOf(turn.installation, configs, model);
  const isComplete = progress.reason === "Completed";
  const hasFailed = findCondition(status.conditions, "Progressing")?.reason === "Failed";
  // New configs start a deadline and a recovery starts a soak time, even if the condition's status does not flip.
  const startsAfresh = !sameConfigs(configs, status.configReferences) || (hasFailed && isComplete);

  let conditions: readonly Condition[] = status.conditions;
  if (startsAfresh) conditions = conditions.filter(({ type }) => type !== "Progressing");
  if (startsAfresh || !hasFailed) conditions = withCondition(conditions, progress, model);
  const configured = configuredOf(turn);
  if (configured) conditions = withCondition(conditions, configured, model);

  const applied = (config: HandedConfig) =>
    isApplied(config) ? config : { ...config, lastAppliedConfig: config.desiredConfig };
  return { configReferences: isComplete ? configs.map(applied) : configs, conditions };
}

function withCondition(conditions: readonly Condition[], state: ConditionState, model: Model): readonly Condition[] {
  const old = findCondition(conditions, state.type);
  const isSet =
    old?.reason === state.reason && old.message === state.message && old.status === (state.status ? "True" : "False");
  return isSet ? conditions : setCondition(conditions, state, model);
}

function configuredOf({ position, isGiven }: Turn): ConditionState | undefined {
  if (!position || isTimedOut(position)) return undefined;
  return isWaiting(position) && !isGiven ? NOT_CONFIGURED : CONFIGURED;
}

function describeHandOut(configs: readonly Config[]): string {
  return `Its turn has come: hand it ${configs.map(describeVersion).join(", ") || "no configs"}`;
}

function describeReport(changed: readonly Condition[]): string {
  return changed.map(({ message }) => `Report: ${message}`).join("; ") || "Record the versions of its configs";
}
