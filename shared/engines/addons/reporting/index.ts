import type { Reporting } from "#contract/reporting.ts";
import { readModel } from "../model.ts";
import type { Settings } from "../settings.ts";
import { explain } from "./explain.ts";
import { metrics } from "./metrics.ts";
import { redact } from "./redact.ts";
import { ADD_ON, INSTALLATION, installationRows, orphanRows, analyze } from "./analysis.ts";

export const reporting: Reporting<Settings> = {
  kinds: [
    { kind: ADD_ON, plural: "clustermanagementaddons", short: ["cma", "cmas", "addon", "addons"], namespaced: false },
    { kind: INSTALLATION, plural: "managedclusteraddons", short: ["mca", "mcas"], namespaced: true },
  ],
  rows(view) {
    const model = readModel(view);
    const analyses = model.addOns.map((addOn) => analyze(addOn, model, view));
    return [
      ...analyses.flatMap((analysis) => [analysis.row, ...installationRows(analysis)]),
      ...orphanRows(model, view),
    ];
  },
  explain,
  redact,
  metrics,
  concerns: (asked, other) => asked.kind === ADD_ON && other.kind === INSTALLATION && other.name === asked.name,
};
