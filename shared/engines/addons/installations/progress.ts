import { type ConditionState, findCondition } from "#kube/conditions.ts";
import { objectKey } from "#kube/object.ts";
import { configKey, sameKind } from "../configs.ts";
import type { Config } from "../facts/configs.ts";
import type { Work } from "../facts/fleet.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import { ADD_ON_NAMESPACE_LABEL, HOST_ANNOTATION } from "../names.ts";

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
