import type { Insight } from "#insight";
import { APPLIED_WORKS, WORKS } from "../names.ts";
import { explain } from "./explain.ts";
import { surveyWorks, rowOf } from "./rows.ts";

export const insight: Insight = {
  kinds: [{ kind: WORKS.kind, plural: WORKS.plural, namespaced: true }],
  rows: (sight) => surveyWorks(sight).map((work) => rowOf(work, sight)),
  explain,
  concerns: (asked, other) =>
    asked.kind === WORKS.kind && other.kind === APPLIED_WORKS.kind && other.name === asked.name,
};
