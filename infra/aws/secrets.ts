import {
  GetSecretValueCommand,
  ResourceNotFoundException,
  type SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import { isLosslessNumber, parse } from "lossless-json";
import type { SecretStore } from "#clusters/secrets.ts";
import { messageOf } from "#util/errors.ts";
import { isRecord } from "#util/json.ts";

/** The secret `PATH` is named `PREFIX/PATH`, and its version N is the one with the staging label `vN`. */
export function secretsManager(client: SecretsManagerClient, prefix: string): SecretStore {
  return {
    async read(path, version) {
      const SecretId = `${prefix}/${path}`.replace(/^\//, "");
      const VersionStage = version === undefined ? undefined : `v${version}`;
      try {
        const { SecretString = "" } = await client.send(new GetSecretValueCommand({ SecretId, VersionStage }));
        return valuesOf(SecretString);
      } catch (cause) {
        if (cause instanceof ResourceNotFoundException) return undefined;
        throw new Error(`Cannot read ${SecretId} from Secrets Manager: ${messageOf(cause)}`, { cause });
      }
    },
  };
}

/** A number keeps its spelling. The parser's own error is dropped, since it quotes the text. */
function valuesOf(text: string): Record<string, string> {
  const isScalar = (value: unknown) => ["string", "boolean"].includes(typeof value) || isLosslessNumber(value);
  try {
    const values = parse(text);
    if (isRecord(values) && !isLosslessNumber(values) && Object.values(values).every(isScalar)) {
      return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, String(value)]));
    }
  } catch {}
  throw new Error("it is not a flat JSON object. Store it as key/value pairs.");
}
