import { distance } from "fastest-levenshtein";

const MAX_LISTED = 8;

/** A sentence to append to a refusal, with its leading space: the nearest name, or else all of a few. */
export function didYouMean(typed: string, known: readonly string[]): string {
  const names = [...new Set(known)];
  let nearest = { name: "", edits: Math.max(2, Math.floor(typed.length / 3)) + 1 };
  for (const name of names) {
    const edits = distance(typed.toLowerCase(), name.toLowerCase());
    if (edits < nearest.edits) nearest = { name, edits };
  }
  if (nearest.name) return ` Did you mean ${nearest.name}?`;
  return names.length > 0 && names.length <= MAX_LISTED ? ` Choose from ${names.join(", ")}.` : "";
}

/** Whether a long name was meant, and mistyped. */
export function isTypoOf(typed: string, name: string): boolean {
  return typed !== name && distance(typed.toLowerCase(), name.toLowerCase()) <= 2;
}
