import { encodeExact, type Exact, type ExactMap, isList, isMap } from "#jinja/exact.ts";
import { asMap, without } from "../manifests/hash.ts";
import type { Documents } from "./documents.ts";

/** Any use of `resource` but to read one of its other fields. */
const WHOLE_ENTRY = /\bresource\b(?!\.(?:namespace|path|provider|type)\b)/;

/**
 * What a template that calls `vault()` needs at run time: its names, and the documents that it can reach. Nearly every
 * document leads to every other, so a reference is followed only from a key that the template or its variables spell.
 */
export function storedContext(template: string, names: ExactMap, documents: Documents): string {
  const { resource = null, ...variables } = names;
  const words = new Set(`${template} ${encodeExact(variables)}`.match(/\w+/g));
  // A variable that the template cannot reach may be another template's password.
  const reachable = WHOLE_ENTRY.test(template) ? names : usedNames(names, template);
  const reached = new Map<string, ExactMap>();
  const paths = new Set(referencesIn(words.has("resource") ? [resource, variables] : variables));
  for (const path of paths) {
    const fields = documents.at(path)?.fields;
    if (!fields) continue;
    // Each of a namespace's entries would otherwise carry all the others.
    reached.set(path, words.has("openshiftResources") ? fields : without(fields, ["openshiftResources"]));
    const spelt = Object.entries(fields).filter(([key]) => words.has(key));
    for (const next of referencesIn(spelt)) paths.add(next);
  }
  return encodeExact({ names: reachable, documents: Object.fromEntries(reached) });
}

function usedNames({ resource = null, ...variables }: ExactMap, template: string): ExactMap {
  // A variable may hold the path of a secret, which is itself a template.
  const nested = encodeExact(variables).match(/\{[{%][^}]*/g) ?? [];
  const words = new Set([template, ...nested].join(" ").match(/[\p{L}\p{N}_]+/gu));
  const used = Object.entries(variables).filter(([name]) => words.has(name));
  return { ...Object.fromEntries(used), resource: without(asMap(resource), ["variables"]) };
}

function referencesIn(value: Exact): string[] {
  if (isList(value)) return value.flatMap(referencesIn);
  if (!isMap(value)) return [];
  return typeof value.$ref === "string" ? [value.$ref] : referencesIn(Object.values(value));
}
