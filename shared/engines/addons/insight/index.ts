import type { Insight } from "#insight";
import { readModel } from "../model.ts";
import type { Settings } from "../settings.ts";
import { explain } from "./explain.ts";
import { metrics } from "./metrics.ts";
import { redact } from "./redact.ts";
import { ADD_ON, INSTALLATION, installationRows, orphanRows, surveyOf } from "./survey.ts";

export const insight: Insight<Settings> = {
  kinds: [
    { kind: ADD_ON, plural: "clustermanagementaddons", short: ["cma", "cmas", "addon", "addons"], namespaced: false },
    { kind: INSTALLATION, plural: "managedclusteraddons", short: ["mca", "mcas"], namespaced: true },
  ],
  rows(sight) {
    const model = readModel(sight);
    const surveys = model.addOns.map((addOn) => surveyOf(addOn, model, sight));
    return [...surveys.flatMap((survey) => [survey.row, ...installationRows(survey)]), ...orphanRows(model, sight)];
  },
  explain,
  redact,
  metrics,
  concerns: (asked, other) => asked.kind === ADD_ON && other.kind === INSTALLATION && other.name === asked.name,
};
