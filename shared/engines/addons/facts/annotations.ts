import * as z from "zod";
import { GROUP } from "../names.ts";

export const TextMap = z.record(z.string(), z.string());
export type TextMap = z.infer<typeof TextMap>;

/** Keeps the add-on annotations and the listed others. */
export function addOnAnnotations(...others: string[]) {
  const isKept = ([key]: [string, string]) => key.startsWith(GROUP) || others.includes(key);
  return TextMap.transform((all) => Object.fromEntries(Object.entries(all).filter(isKept))).default({});
}

/** The JSON object of strings in an annotation, if that is what it holds. */
export function parseTextMap(annotation = "{}"): TextMap | undefined {
  try {
    return TextMap.parse(JSON.parse(annotation));
  } catch {
    return undefined;
  }
}
