export const range = (count) => Array.from({ length: count }, (_, index) => index);

export function percentiles(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  return { p50Ms: sorted[sorted.length >> 1], p95Ms: sorted[Math.floor(sorted.length * 0.95)] };
}

/** One JSON line, to three significant digits. */
export function report(figures) {
  const rounded = (_key, value) =>
    typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(3)) : value;
  console.log(JSON.stringify(figures, rounded));
}

/**
 * The command and arguments of a Node process whose peak memory is its own. Linux starts a child's peak at its parent's
 * size, so a shell stands between them; `exit` keeps it from becoming the child.
 */
export const measuredNode = (...args) => ["sh", ["-c", '"$@"; exit', "sh", process.execPath, ...args]] as const;
