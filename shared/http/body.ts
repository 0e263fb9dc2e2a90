import type * as z from "zod";
import { MAX_NESTING, parseCarrier } from "#clusters/live-object.ts";
import { describeIssue } from "#util/errors.ts";
import { cutBelow, parseJson } from "#util/json.ts";
import { HttpError, type HttpEvent } from "./errors.ts";

export function readBody({ body = "", isBase64Encoded, requestContext }: HttpEvent, maxBytes: number): Buffer {
  if (requestContext.http.method !== "POST") throw new HttpError(405, "This route takes only POST.");
  const bytes = Buffer.from(body, isBase64Encoded ? "base64" : "utf8");
  if (bytes.length > maxBytes)
    throw new HttpError(413, `The body is over the limit of ${maxBytes} bytes. Send less at once.`);
  return bytes;
}

export function parseBody<T>(schema: z.ZodType<T>, bytes: Buffer): T {
  const text = bytes.toString();
  if (cutBelow(MAX_NESTING, text) !== text)
    throw new HttpError(400, `The body is nested too deeply. The limit is ${MAX_NESTING} levels.`);
  return checked(schema, parseText(parseJson, text));
}

/** For events: an object that is too deep becomes unreadable, and the others are taken. */
export function parseEvents<T>(schema: z.ZodType<T>, bytes: Buffer): T {
  return checked(schema, parseText(parseCarrier, bytes.toString()));
}

/** What the schema makes of something that a caller sent. */
export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw new HttpError(400, describeIssue(error));
  return data;
}

function parseText(parse: (text: string) => unknown, text: string): unknown {
  try {
    return parse(text);
  } catch {
    throw new HttpError(400, "The body is not valid JSON.");
  }
}
