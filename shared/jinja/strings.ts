import type { Exact } from "#engines/sync/manifests/exact.ts";
import { Flaw } from "#engines/sync/manifests/flaw.ts";
import { limitSize, number, string } from "./values.ts";

export function strip(body: string, characters: Exact, sides: "both" | "start" | "end"): string {
  const set = characters === null ? undefined : new Set(string(characters));
  const isKept = (character: string) => (set ? !set.has(character) : character.trim() !== "");
  const all = Array.from(body);
  const [first, last] = [all.findIndex(isKept), all.findLastIndex(isKept)];
  return first < 0 ? "" : all.slice(sides === "end" ? 0 : first, sides === "start" ? undefined : last + 1).join("");
}

export function split(body: string, separator: Exact, most: Exact): string[] {
  const limit = number(most) < 0 ? Infinity : number(most);
  if (separator === null) {
    const words = [...body.matchAll(/\S+/g)];
    const rest = words[limit];
    return [...words.slice(0, limit).map(([word]) => word), ...(rest ? [body.slice(rest.index)] : [])];
  }
  if (separator === "") throw new Flaw("a separator is empty");
  const parts = body.split(string(separator));
  return parts.length > limit ? [...parts.slice(0, limit), parts.slice(limit).join(string(separator))] : parts;
}

export function join(parts: readonly string[], separator: string): string {
  limitSize(parts.length * separator.length);
  return parts.join(separator);
}

export function replace(body: string, old: string, fresh: string, most: Exact): string {
  return join(old === "" ? ["", ...Array.from(body), ""] : split(body, old, most), fresh);
}

export function splitLines(body: string): string[] {
  const lines = body.split(/\r\n?|\n/);
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

export const capitalize = (body: string) => body.charAt(0).toUpperCase() + body.slice(1).toLowerCase();

export function indent(body: string, margin: string, { first, blank }: { first: boolean; blank: boolean }): string {
  const lines = splitLines(`${body}\n`);
  limitSize(lines.length * margin.length);
  return lines.map((line, index) => ((index === 0 ? first : blank || line !== "") ? margin + line : line)).join("\n");
}

/** Removes the margin that all lines share, and empties those that are blank, as Python's `textwrap.dedent` does. */
export function dedent(body: string): string {
  const lines = body.split("\n").map((line) => (/^[ \t]*$/.test(line) ? "" : line));
  const margins = lines.filter(Boolean).map((line) => /^[ \t]*/.exec(line)?.[0] ?? "");
  const [first = ""] = margins;
  let width = 0;
  while (width < first.length && margins.every((margin) => margin[width] === first[width])) width++;
  return lines.map((line) => line.slice(width)).join("\n");
}

/** Percent-encodes all but letters, digits, `_.-~` and the safe characters. */
export function quote(body: string, safe: string): string {
  const kept = new Set(safe);
  const encode = (character: string) => Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&");
  return body.replace(/[^\w.~-]/gu, (character) => (kept.has(character) ? character : encode(character)));
}

export function unquote(body: string): string {
  return body.replace(/(?:%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}
