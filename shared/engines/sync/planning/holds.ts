import * as z from "zod";
import type { Live } from "../objects.ts";

/** This many deletions never look like an accident. */
const FEW = 10;

/** What a tree means for one target, counted before any of it is applied. */
export const ChangeCount = z.object({
  /** The caller's objects that exist, whether they stay or go. */
  managed: z.int(),
  additions: z.int(),
  deletions: z.int(),
  /** How many more may be going, where the target cannot be read. */
  unseen: z.int().optional(),
  /** What the caller managed on the whole cluster when these deletions were first held. */
  clusterWhenHeld: z.int().optional(),
});
export type ChangeCount = z.infer<typeof ChangeCount>;

export const NO_CHANGES: ChangeCount = { managed: 0, additions: 0, deletions: 0 };

export const ClusterVerdict = z.enum(["delete", "hold", "wait"]);
export type ClusterVerdict = z.infer<typeof ClusterVerdict>;

export function isTooMany({ deletions, managed }: Pick<ChangeCount, "deletions" | "managed">): boolean {
  return deletions > FEW && deletions > managed / 2;
}

/** Adds up a caller's targets on one cluster. A target that has yet to be counted is undefined. */
export function judgeCluster(targets: readonly (ChangeCount | undefined)[]): ChangeCount & { verdict: ClusterVerdict } {
  const sum = (key: keyof ChangeCount) => targets.reduce((total, target) => total + (target?.[key] ?? 0), 0);
  const managed = targets.reduce((least, target) => Math.min(least, target?.clusterWhenHeld ?? least), sum("managed"));
  const total = { managed, additions: sum("additions"), deletions: sum("deletions") };
  if (targets.includes(undefined)) return { ...total, verdict: "wait" };
  if (isTooMany(total)) return { ...total, verdict: "hold" };
  return { ...total, verdict: isTooMany({ managed, deletions: total.deletions + sum("unseen") }) ? "wait" : "delete" };
}

/**
 * Says on a held object how many objects its caller managed, as in `namespace=12,cluster=40`. Without it, what the same
 * tree creates would count in the next run, and the same deletions would be less than half.
 */
export const HELD_ANNOTATION = "tender.dev/deletion-held";

interface ManagedWhenHeld {
  namespace?: number;
  cluster?: number;
}

export function formatHeld({ namespace, cluster }: ManagedWhenHeld): string {
  return `namespace=${namespace}${cluster === undefined ? "" : `,cluster=${cluster}`}`;
}

/** The lowest counts that any of the objects records. */
export function managedWhenHeld(objects: readonly Live[]): ManagedWhenHeld {
  const notes = [...new Set(objects.map(({ metadata }) => metadata.annotations?.[HELD_ANNOTATION] ?? ""))];
  const least = (pattern: RegExp) => {
    const counts = notes.flatMap((note) => pattern.exec(note)?.slice(1) ?? []).map(Number);
    return counts.length > 0 ? Math.min(...counts) : undefined;
  };
  return { namespace: least(/namespace=(\d{1,9})/), cluster: least(/cluster=(\d{1,9})/) };
}
