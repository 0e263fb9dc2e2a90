const MAX_NAMED = 10;

/** Names the first few, and counts the rest. */
export function listOf(items: readonly string[], limit = MAX_NAMED): string {
  const named = items.slice(0, limit).join(", ");
  return items.length > limit ? `${named} and ${items.length - limit} more` : named;
}

/** `1 cluster`, `2 clusters`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** With a capital and a full stop, which a condition's message may lack. */
export function sentence(text: string): string {
  return text && `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.!?]$/.test(text) ? "" : "."}`;
}

/** Such as `3 Completed, 1 Waiting`, in the order of their first mention. */
export function tally(words: Iterable<string>): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${count} ${word}`).join(", ");
}
