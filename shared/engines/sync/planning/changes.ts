import { mapAt } from "#kube/field-paths.ts";
import { type Fields, isRecord, stringifyJson } from "#util/json.ts";
import { ANNOTATIONS } from "../objects.ts";
import { comparable } from "./compare.ts";

export const MASK = "(hidden)";

/** One field that an apply changes. A side is missing where the field is, and is `MASK` where it may not be shown. */
export interface Change {
  path: string;
  before?: string;
  after?: string;
}

interface Leaf {
  text: string;
  isHidden: boolean;
}

interface Sides {
  kind: string;
  /** Any value may come from the secret store. */
  fromSecret: boolean;
  before: Fields | undefined;
  after: Fields;
  /** Given where `after` is only a manifest: of the fields that it lacks, just these are going. */
  lastApplied?: Fields;
}

const ENVIRONMENT = /env(s|_?vars|ironment)?$/i;

export function changesBetween({ before, after, lastApplied, kind, fromSecret }: Sides): Change[] {
  const hidesOld = fromSecret || holdsSecret(before);
  // A list element's name is one of its values, and both sides must spell a path alike.
  const leaves = (object: Fields | undefined, hidesAll: boolean) =>
    object ? leavesOf(object, kind, { hidesAll, byIndex: hidesOld }) : new Map<string, Leaf>();
  const [old, next] = [leaves(before, hidesOld), leaves(after, fromSecret)];
  const shown = (leaf: Leaf | undefined) => (leaf?.isHidden ? MASK : leaf?.text);
  return [...new Set([...next.keys(), ...(lastApplied ? leaves(lastApplied, hidesOld) : old).keys()])]
    .filter((path) => old.get(path)?.text !== next.get(path)?.text)
    .map((path) => ({ path, before: shown(old.get(path)), after: shown(next.get(path)) }));
}

/** Whether what a server says about these versions of an object can quote nothing that must stay hidden. */
export function isQuotable(
  { kind, fromSecret }: Pick<Sides, "kind" | "fromSecret">,
  ...objects: (Fields | undefined)[]
): boolean {
  if (fromSecret || kind === "Secret" || objects.some(holdsSecret)) return false;
  return objects.every((object) => !object || [...leavesOf(object, kind).values()].every((leaf) => !leaf.isHidden));
}

/** Whether it was last applied from a template that read the secret store. */
function holdsSecret(object: Fields | undefined): boolean {
  return object !== undefined && ANNOTATIONS.fromSecretStore in mapAt(object, "metadata", "annotations");
}

function leavesOf(object: Fields, kind: string, { hidesAll = false, byIndex = false } = {}): Map<string, Leaf> {
  const leaves = new Map<string, Leaf>();
  const visit = (value: unknown, path: string, keys: string[]) => {
    if (Array.isArray(value)) {
      const names = byIndex ? undefined : namesOf(value);
      value.forEach((element, index) => visit(element, `${path}[${names?.[index] ?? index}]`, keys));
    } else if (isRecord(value)) {
      for (const [key, field] of Object.entries(value)) visit(field, path + step(key), [...keys, key]);
    } else if (value !== null && value !== undefined) {
      const text = typeof value === "string" && value.includes("\n") ? value : stringifyJson(value);
      leaves.set(path.replace(/^\./, ""), { text, isHidden: hidesAll || isSensitive(kind, keys, path) });
    }
  };
  const { apiVersion: _apiVersion, kind: _kind, status: _status, ...content } = comparable(object);
  visit(content, "", []);
  leaves.delete("metadata.name");
  return leaves;
}

function isSensitive(kind: string, keys: string[], path: string): boolean {
  const last = keys.at(-1) ?? "";
  if (last.endsWith("/last-applied-configuration")) return true;
  if (kind === "Secret") return keys[0] === "data" || keys[0] === "stringData";
  if (kind === "Route" && last === "key") return true;
  // A label may well be called `env`. An environment is a list or a map.
  const parents = path.endsWith("]") && !path.endsWith('"]') ? keys : keys.slice(0, -1);
  const isVariableName = path.endsWith("].name");
  return parents.some((key) => ENVIRONMENT.test(key)) && !isVariableName && !keys.includes("valueFrom");
}

/** Elements go by name where each has its own, so that an insertion does not read as a change to all that follow. */
function namesOf(list: unknown[]): string[] | undefined {
  const names = list.flatMap((element) => (isRecord(element) && typeof element.name === "string" ? element.name : []));
  return new Set(names).size === list.length ? names : undefined;
}

function step(key: string): string {
  return /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}
