import type { StatusRow } from "#api/routes/status.ts";
import { identityOf } from "#console/lists.ts";
import { groupBy } from "#util/group-by.ts";

export interface Branch {
  row: StatusRow;
  depth: number;
  /** Those under the same cohort, and itself. */
  siblings: readonly StatusRow[];
}

/** Of a Workload. */
export const isWaiting = ({ state }: StatusRow) => !["Admitted", "Finished", "Deactivated"].includes(state);

export const parentKey = ({ cluster, parent }: StatusRow) => parent && identityOf(cluster, parent);

/** Cohorts and queues, each after its parent. Every row appears once, even where cohorts form a cycle. */
export function queueTree(rows: readonly StatusRow[]): Branch[] {
  const children = groupBy(rows, parentKey);
  const known = new Set<string | undefined>(rows.map((row) => identityOf(row.cluster, row)));
  const branches = new Map<StatusRow, Branch>();
  const visit = (row: StatusRow, depth: number, siblings: readonly StatusRow[]) => {
    if (branches.has(row)) return;
    branches.set(row, { row, depth, siblings });
    const below = children.get(identityOf(row.cluster, row)) ?? [];
    for (const child of below) visit(child, depth + 1, below);
  };
  const roots = rows.filter((row) => !known.has(parentKey(row)));
  for (const row of [...roots, ...rows.filter(({ kind }) => kind === "Cohort")]) visit(row, 0, [row]);
  return [...branches.values()];
}
