import * as z from "zod";
import { readTextFile } from "#clusters/text-file.ts";
import { engines } from "#engines/index.ts";
import { parseOneDocument } from "#kube/yaml.ts";
import { describeIssue, messageOf, SetupError } from "#util/errors.ts";
import { isRecord } from "#util/json.ts";

const SECTIONS = engines.map(({ name }) => name).join(", ");

const SettingsFile = z.strictObject(
  Object.fromEntries(engines.map(({ name, settings }) => [name, settings.nullish()])),
);

/** Each engine's section as it was written, once the engine's own schema has accepted it. */
export async function readSettingsFile(path: string): Promise<Record<string, unknown>> {
  try {
    return validated(parseOneDocument(await readTextFile(path)) ?? {});
  } catch (cause) {
    throw new SetupError(`Cannot use the settings file ${path}: ${messageOf(cause)}. See examples/settings.yaml.`, {
      cause,
    });
  }
}

function validated(file: unknown): Record<string, unknown> {
  if (!isRecord(file)) throw new Error(`it must be a map with a section for each engine (${SECTIONS})`);
  if (file.kind === "Configuration") {
    throw new Error(
      'it is a Kueue Configuration. Copy the settings that Tender shares with Kueue under "quota:", and leave out the rest',
    );
  }
  for (const key of Object.keys(file)) {
    if (!Object.hasOwn(SettingsFile.shape, key)) throw new Error(describeUnknownKey(key));
  }
  const { error } = SettingsFile.safeParse(file);
  if (!error) return file;
  // A misspelt key also leaves a required one missing, and is the better one to name.
  const unknownKeys = error.issues.filter(({ code }) => code === "unrecognized_keys");
  throw new Error(describeIssue(unknownKeys.length > 0 ? { issues: unknownKeys } : error));
}

function describeUnknownKey(key: string): string {
  const owner = engines.find(({ settings }) => settings instanceof z.ZodObject && Object.hasOwn(settings.shape, key));
  return owner
    ? `"${key}" is a setting of the ${owner.name} engine. Move it under "${owner.name}:"`
    : `unknown key "${key}". The sections are ${SECTIONS}`;
}
