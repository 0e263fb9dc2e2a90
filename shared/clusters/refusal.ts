import { STATUS_CODES } from "node:http";
import * as z from "zod";
import type { Refusal } from "#contract/engine.ts";
import type { Resource } from "#kube/object.ts";
import { listOf } from "#util/words.ts";
import type { ApiReply } from "./api.ts";
import { knownCause } from "./known-causes.ts";

const MAX_MESSAGE_LENGTH = 1000;

const Cause = z.object({ field: z.string().optional(), message: z.string().default("") });

const Status = z
  .object({
    message: z.string().optional(),
    details: z.object({ name: z.string().optional(), causes: z.array(Cause).optional() }).optional(),
  })
  .catch({});

export function refusal(status: number, message: string): Refusal {
  return { ok: false, status, message };
}

/** A server may quote the object that it refuses, so for most resources only a known cause or the fields' paths are kept. */
export function refusalOf({ status, body, retryAfterMs }: ApiReply, { quotable }: Pick<Resource, "quotable">): Refusal {
  const { message, details } = Status.parse(body);
  const unknownFields = unknownFieldsIn(message ?? "");
  if (unknownFields.length > 0) {
    const named = listOf(unknownFields.map((path) => `unknown field "${path}"`)).slice(0, MAX_MESSAGE_LENGTH);
    return { ok: false, status, unknownFields, message: `${named}. Correct its spelling, or remove it.` };
  }
  const fields = new Set(details?.causes?.flatMap(({ field }) => field ?? []));
  const heading = status === 0 ? "no answer from the API server" : `${status} ${STATUS_CODES[status] ?? ""}`.trim();
  const detail = quotable || status === 0 ? message : (knownCause(message) ?? [...fields].join(", "));
  return {
    ok: false,
    status,
    retryAfterMs,
    message: (detail ? `${heading}: ${detail}` : heading).slice(0, MAX_MESSAGE_LENGTH),
  };
}

/** Only the server's words name them, in one form for strict validation and in another for server-side apply. */
function unknownFieldsIn(message: string): string[] {
  // What comes before may quote the object.
  const [, ...strict] = message.split("strict decoding error: ");
  const matches = message.startsWith("failed to create typed patch object")
    ? message.matchAll(/ \.(\S+): field not declared in schema/g)
    : (strict.at(-1) ?? "").matchAll(/unknown field "((?:[^"\\]|\\.)*)"/g);
  return [...matches].map(([, path = ""]) => path);
}

export function verbatimOf({ body }: ApiReply): Refusal["verbatim"] {
  const { message, details } = Status.parse(body);
  return message ? { message, causes: details?.causes?.map((cause) => cause.message) ?? [] } : undefined;
}

/** A 404 that names no object says only that the path is not served. */
export function isObjectMissing({ status, body }: ApiReply): boolean {
  return status === 404 && Status.parse(body).details?.name !== undefined;
}

/** Whether the request surely had no effect. A proxy answers 408 and 499 for requests that it did pass on. */
export function wasRefused({ status }: Pick<ApiReply, "status">): boolean {
  return status >= 400 && status < 500 && status !== 408 && status !== 499;
}
