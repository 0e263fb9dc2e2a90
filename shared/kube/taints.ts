import * as z from "zod";

export const Taint = z.object({ key: z.string(), value: z.string().optional(), effect: z.string() });
export type Taint = z.infer<typeof Taint>;

export const Toleration = z.object({
  key: z.string().optional(),
  operator: z.string().optional(),
  value: z.string().optional(),
  effect: z.string().optional(),
  tolerationSeconds: z.number().optional(),
});
export type Toleration = z.infer<typeof Toleration>;

/** The first taint that keeps a pod with these tolerations off a node. */
export function findUntolerated(taints: readonly Taint[], tolerations: readonly Toleration[]): Taint | undefined {
  return taints.find(
    (taint) => taint.effect !== "PreferNoSchedule" && !tolerations.some((toleration) => tolerates(toleration, taint)),
  );
}

function tolerates({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || ((!operator || operator === "Equal") && value === (taint.value ?? ""));
}

/** As kubectl writes it: `spot=yes:NoSchedule`. */
export function formatTaint({ key, value, effect }: Taint): string {
  return value ? `${key}=${value}:${effect}` : `${key}:${effect}`;
}

/** An empty field is a missing one, and a missing operator is `Equal`. */
export function sameToleration(a: Toleration, b: Toleration): boolean {
  return (
    (["key", "value", "effect"] as const).every((field) => (a[field] ?? "") === (b[field] ?? "")) &&
    (a.operator || "Equal") === (b.operator || "Equal") &&
    a.tolerationSeconds === b.tolerationSeconds
  );
}
