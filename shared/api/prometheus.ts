import type { Family, Sample } from "#contract/reporting.ts";
import { groupBy } from "#util/group-by.ts";

/** Prometheus's text format. A histogram comes as `countingFor` stores it: a sum, and each bucket's own count. */
export function exposition(families: readonly Family[], samples: readonly Sample[]): string {
  const byFamily = groupBy(samples, ({ name }) => name);
  const lines = families.flatMap(({ name, type, help, buckets }) => {
    const own = byFamily.get(name) ?? [];
    return [
      `# HELP ${name} ${help}`,
      `# TYPE ${name} ${type}`,
      ...(buckets ? histogram(own, buckets) : own).map(lineOf),
    ];
  });
  return `${lines.join("\n")}\n`;
}

function histogram(samples: Sample[], bounds: readonly number[]): Sample[] {
  const counts = new Map(samples.map(({ labels, value }) => [labelsOf(labels), value]));
  return samples.flatMap(({ name, labels, value: sum }) => {
    if ("le" in labels) return [];
    let total = 0;
    const buckets = [...bounds.map(String), "+Inf"].map((le) => {
      total += counts.get(labelsOf({ ...labels, le })) ?? 0;
      return { name: `${name}_bucket`, labels: { ...labels, le }, value: total };
    });
    return [...buckets, { name: `${name}_sum`, labels, value: sum }, { name: `${name}_count`, labels, value: total }];
  });
}

function lineOf({ name, labels, value }: Sample): string {
  return `${name}{${labelsOf(labels)}} ${value}`;
}

function labelsOf(labels: Sample["labels"]): string {
  const quoted = (text: string) => text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  return Object.entries(labels)
    .map(([label, text]) => `${label}="${quoted(text)}"`)
    .join(",");
}
