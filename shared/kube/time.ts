/** Milliseconds since the epoch as Kubernetes writes them: RFC 3339 in whole seconds. */
export function formatTime(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}

export function parseTime(timestamp: string): number {
  return Date.parse(timestamp);
}
