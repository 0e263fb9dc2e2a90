import type { MaySee } from "#contract/reporting.ts";
import { counted } from "#util/words.ts";

/** The start of a config's hash, as `describeVersion` gives it. A guess at a variable could be tested against it. */
const HASH = / \([0-9a-f]{8}\)/g;

/** The sentences of `rollout/` that list clusters, each perhaps with its state. */
const LEAD = /Failures:|Slots are held by|It waits for|Missing from the decisions:/;
const CLUSTER = /[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?(?: \([a-z ]+\))?/;
const LIST = new RegExp(`(${LEAD.source}) (${CLUSTER.source}(?:, ${CLUSTER.source})*)(?: and (\\d+) more)?\\.`, "g");

/** A cluster has a namespace of the same name, and is named only to those who may see that. */
export function redact(text: string, maySee: MaySee): string {
  return text.replace(HASH, "").replace(LIST, (whole, lead: string, list: string, more: string = "0") => {
    const all = list.split(", ");
    const shown = all.filter((cluster) => maySee(cluster.replace(/ .*/, "")));
    if (shown.length === all.length) return whole;
    const rest = counted(all.length - shown.length + Number(more), "other cluster");
    return `${lead} ${shown.length > 0 ? `${shown.join(", ")} and ${rest}` : rest}.`;
  });
}
