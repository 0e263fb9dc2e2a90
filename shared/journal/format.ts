import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import type { Json } from "#kube/json.ts";
import type { Attributes } from "./store.ts";

/** The version of everything that is stored in the table. */
export const FORMAT = 1;

export const Bytes = z.instanceof(Uint8Array);

/** JSON that only its engine can interpret. */
export const EngineJson = z.custom<Json>();

export function compress(value: unknown): Uint8Array {
  return gzipSync(JSON.stringify(value));
}

export function decompress(bytes: Uint8Array): unknown {
  return JSON.parse(gunzipSync(bytes).toString());
}

export function parseStored<T>(schema: z.ZodType<T>, item: Attributes): T {
  if (item.format === FORMAT) return schema.parse(item);
  throw new Error(
    `The table item ${String(item.pk)} ${String(item.sk)} has format ${String(item.format)}, but this release reads format ${FORMAT}. ` +
      "Run the release that wrote it, or a later one.",
  );
}
