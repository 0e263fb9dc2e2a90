import type { Reporting } from "#contract/reporting.ts";
import { APPLIED_WORKS, WORKS } from "../names.ts";
import { explain } from "./explain.ts";
import { analyseWorks, rowOf } from "./rows.ts";

export const reporting: Reporting = {
  kinds: [{ kind: WORKS.kind, plural: WORKS.plural, namespaced: true }],
  rows: (view) => analyseWorks(view).map((work) => rowOf(work, view)),
  explain,
  concerns: (asked, other) =>
    asked.kind === WORKS.kind && other.kind === APPLIED_WORKS.kind && other.name === asked.name,
};
