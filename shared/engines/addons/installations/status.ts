import type { Update } from "#contract/engine.ts";
import { type Condition, type ConditionState, findCondition, setCondition } from "#kube/conditions.ts";
import { objectKey } from "#kube/object.ts";
import {
  compareKinds,
  configKey,
  describeVersion,
  findSame,
  isApplied,
  sameConfigs,
  sameKind,
  sameObject,
  unhashed,
  withHash,
} from "../configs.ts";
import { type AddOn, isManaged } from "../facts/add-on.ts";
import type { Config } from "../facts/configs.ts";
import type { Work } from "../facts/fleet.ts";
import type { ConfigReference, Installation } from "../facts/installation.ts";
import { hashedObject, type Model } from "../model.ts";
import { ADD_ON_NAMESPACE_LABEL, HOST_ANNOTATION } from "../names.ts";
import type { Assignment } from "../rollout/assignment.ts";
import { type ClusterRolloutStatus, isTimedOut, isWaiting } from "../rollout/cluster-status.ts";
import type { Rollout } from "../rollout/roll-out.ts";
import { servedReferences } from "../versions.ts";
import { metadataWrite } from "./install.ts";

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

/** An installation and its part in a rollout. One that is in no rollout has no rollout status. */
interface StatusInput {
  installation: Installation;
  rolloutStatus: ClusterRolloutStatus | undefined;
  getsSlot: boolean;
}

interface Status {
  configReferences: ConfigReference[];
  conditions: readonly Condition[];
}

/** One write for an installation's configs, hashes and progress. It is a claim if it gives a slot. */
function statusWrite(addOn: AddOn, input: StatusInput, model: Model): Update | undefined {
  const { installation, rolloutStatus, getsSlot } = input;
  const old = installation.status;
  const written = getsSlot && rolloutStatus ? merge(old.configReferences, rolloutStatus.desired) : old.configReferences;
  const hashed = written.map((config) => observe(config, installation, addOn, model));
  const { configReferences, conditions } = isManaged(addOn)
    ? report(input, hashed, model)
    : { configReferences: hashed, conditions: old.conditions };

  // Each step above returns the same object if it changes nothing.
  const changed = conditions.filter((condition) => !old.conditions.includes(condition));
  const hasSameReferences = !getsSlot && configReferences.every((one, index) => one === old.configReferences[index]);
  if (changed.length === 0 && hasSameReferences) return undefined;

  const { resource } = model.watches.installations;
  const references = hasSameReferences ? undefined : servedReferences(resource, configReferences);
  return {
    verb: "merge",
    resource,
    target: installation.metadata,
    subresource: "status",
    body: { status: { configReferences: references, conditions } },
    reason: getsSlot ? describeNewConfigs(configReferences) : describeReport(changed),
    spends: getsSlot ? { slots: 1 } : undefined,
    isLowPriority: hasSameReferences && onlyExplainsWait(input, changed),
  };
}

/** Progress counts towards a rollout only once the installation has been given configs. */
function onlyExplainsWait({ installation, rolloutStatus }: StatusInput, changed: readonly Condition[]): boolean {
  if (!rolloutStatus || !isWaiting(rolloutStatus)) return false;
  return installation.status.configReferences.length === 0 || changed.every(({ type }) => type === "Configured");
}

/** Entries that stay keep their order and their last applied config. New ones follow within their kind. */
function merge(old: readonly ConfigReference[], desired: readonly Config[]): ConfigReference[] {
  const place = (config: Config) => old.findIndex((other) => sameObject(other, config));
  const kept = desired.filter((config) => place(config) >= 0).sort((a, b) => place(a) - place(b));
  return [...kept, ...desired.filter((config) => place(config) < 0)].sort(compareKinds).map((config) => {
    const { group, resource, desiredConfig } = config;
    return { group, resource, lastObservedGeneration: 0, ...findSame(old, config), desiredConfig };
  });
}

/** The hash of an override follows its object at once, outside any rollout. */
function observe(config: ConfigReference, { spec }: Installation, addOn: AddOn, model: Model): ConfigReference {
  const object = hashedObject(addOn, config, model);
  if (!object || object === "missing") return config;
  const { generation = 0 } = object.metadata;
  const observed =
    config.lastObservedGeneration === generation ? config : { ...config, lastObservedGeneration: generation };
  return findSame(spec.configs.map(unhashed), config) ? withHash(observed, object.specHash) : observed;
}

function report(input: StatusInput, configs: ConfigReference[], model: Model): Status {
  const { status } = input.installation;
  const progress = progressOf(input.installation, configs, model);
  const isComplete = progress.reason === "Completed";
  const hasFailed = findCondition(status.conditions, "Progressing")?.reason === "Failed";
  // New configs start a deadline and a recovery starts a soak time, even if the condition's status does not flip.
  const restartsClock = !sameConfigs(configs, status.configReferences) || (hasFailed && isComplete);

  let conditions: readonly Condition[] = status.conditions;
  if (restartsClock) conditions = conditions.filter(({ type }) => type !== "Progressing");
  if (restartsClock || !hasFailed) conditions = withCondition(conditions, progress, model);
  const configured = configuredOf(input);
  if (configured) conditions = withCondition(conditions, configured, model);

  const applied = (config: ConfigReference) =>
    isApplied(config) ? config : { ...config, lastAppliedConfig: config.desiredConfig };
  return { configReferences: isComplete ? configs.map(applied) : configs, conditions };
}

function withCondition(conditions: readonly Condition[], state: ConditionState, model: Model): readonly Condition[] {
  const old = findCondition(conditions, state.type);
  const isSet =
    old?.reason === state.reason && old.message === state.message && old.status === (state.status ? "True" : "False");
  return isSet ? conditions : setCondition(conditions, state, model);
}

function configuredOf({ rolloutStatus, getsSlot }: StatusInput): ConditionState | undefined {
  if (!rolloutStatus || isTimedOut(rolloutStatus)) return undefined;
  return isWaiting(rolloutStatus) && !getsSlot ? NOT_CONFIGURED : CONFIGURED;
}

function describeNewConfigs(configs: readonly Config[]): string {
  return `Its turn has come: hand it ${configs.map(describeVersion).join(", ") || "no configs"}`;
}

function describeReport(changed: readonly Condition[]): string {
  return changed.map(({ message }) => `Report: ${message}`).join("; ") || "Record the versions of its configs";
}

/** The `Progressing` condition of an installation that has these configs. It names the first thing still missing. */
export function progressOf(installation: Installation, configs: readonly Config[], model: Model): ConditionState {
  const { metadata, spec, status } = installation;
  const unsupported = spec.configs.find((config) => !status.supportedConfigs.some((kind) => sameKind(kind, config)));
  if (unsupported) {
    const message = `Configuration with gvr ${unsupported.group}/${unsupported.resource} is not supported for this addon`;
    return stopped("ConfigurationUnsupported", message);
  }

  const host = metadata.annotations[HOST_ANNOTATION];
  const needed = host ? ["ManifestApplied", "HostingManifestApplied"] : ["ManifestApplied"];
  const missing = needed.find((type) => !findCondition(status.conditions, type));
  if (missing) return stopped(`WaitingFor${missing}`, `Waiting for ManagedClusterAddOn ${missing} condition`);

  const works = (model.works.get(objectKey(metadata)) ?? []).filter(
    (work) => work.metadata.labels[ADD_ON_NAMESPACE_LABEL] === undefined || work.metadata.namespace === host,
  );
  const deploying = works.filter((work) => !work.metadata.name.startsWith(`addon-${metadata.name}-pre-delete`));
  if (works.length === 0) return progressing("no addon works");
  if (!deploying.every((work) => matches(work, configs))) return progressing("mca and work configs mismatch");
  if (!deploying.every(({ isReady }) => isReady)) return progressing("work is not ready");
  return stopped("Completed", "completed with no errors.");
}

function matches({ specHashes }: Work, configs: readonly Config[]): boolean {
  if (!specHashes || Object.keys(specHashes).length !== configs.length) return false;
  return configs.every((config) => {
    const { specHash } = config.desiredConfig;
    return specHash !== "" && specHashes[configKey(config)] === specHash;
  });
}

function progressing(cause: string): ConditionState {
  return { type: "Progressing", status: true, reason: "Progressing", message: `progressing... ${cause}` };
}

function stopped(reason: string, message: string): ConditionState {
  return { type: "Progressing", status: false, reason, message };
}

/** At most one write for each installation. Those that take or hold a slot are urgent. */
export function updateInstallations(addOn: AddOn, assignment: Assignment, rollouts: Rollout[], model: Model) {
  const toRollOut = new Set([
    ...assignment.unplaced.filter(isWaiting),
    ...rollouts.flatMap((rollout) => rollout.toRollOut),
  ]);
  const writes: Record<"urgent" | "others", Update[]> = { urgent: [], others: [] };
  for (const installation of model.installations.get(addOn.metadata.name) ?? []) {
    if (model.claimed.has(installation) || model.unreadable.has(installation)) continue;
    const rolloutStatus = assignment.installed.get(installation.metadata.namespace);
    const getsSlot = rolloutStatus !== undefined && toRollOut.has(rolloutStatus);
    const write =
      statusWrite(addOn, { installation, rolloutStatus, getsSlot }, model) ??
      metadataWrite(addOn, installation, assignment, model);
    if (write) writes[getsSlot || rolloutStatus?.holdsSlot ? "urgent" : "others"].push(write);
  }
  return writes;
}
