import type { Explanation, Row, StatusView } from "#contract/reporting.ts";
import { formatTime } from "#util/time.ts";
import type { ObjectRef } from "#kube/object.ts";
import { allVisited, type Group, nameOf, type Tracked, type Visited } from "../progress.ts";
import { bundleRows, partOf, siteRow, surveySites } from "./rows.ts";

const MAX_LINES = 20;
const ACTIVATE = "To let Tender change it, run: tender mode active --engine sync";
const RELEASE = [
  "If the deletion is a slip, correct the tree and push it again.",
  "If it is meant, run: tender sync push DIR --allow-deletions",
];

export function explain(view: StatusView, subject: ObjectRef): Explanation | undefined {
  const isAsked = ({ kind, name }: ObjectRef) => kind === subject.kind && name === subject.name;
  const bundle = bundleRows(view).find(isAsked);
  if (bundle) return { ...bundle, lines: [], remedies: [], related: [] };
  const site = surveySites(view).find((one) => isAsked(one.subject));
  return site ? explainSite(view, siteRow(view, site), site.visits) : explainObject(view, subject);
}

function explainSite({ mode }: StatusView, { parts = [], ...row }: Row, visits: Visited[]): Explanation {
  const unsettled = parts.filter(({ health }) => health !== "settled").slice(0, MAX_LINES);
  const messages = visits
    .flatMap(({ errors, hold, warnings }) => [...errors, ...(hold ? [hold] : []), ...warnings])
    .filter((text) => text !== row.message);
  const remedies = [
    ...(row.state === "Failed" ? ["Mend what the errors name. Until then, nothing is pruned here."] : []),
    ...(visits.some(({ hold }) => hold) ? RELEASE : []),
    ...(unsettled.length > 0 && mode !== "active" ? [ACTIVATE] : []),
  ];
  const lines = [...unsettled.map(({ name, state, message }) => `${name} is ${state}. ${message}`), ...messages];
  return { ...row, lines, remedies, related: unsettled.flatMap(({ subject }) => subject ?? []) };
}

/** Where two callers declare one object, the one that is in trouble has more to tell. */
function explainObject(view: StatusView, { kind, namespace, name }: ObjectRef): Explanation | undefined {
  const found = allVisited(view).flatMap((visited) =>
    visited.groups
      .filter((group) => (group.resource ?? group).kind === kind)
      .filter((group) => nameOf(visited.site, group, name).namespace === namespace)
      .flatMap((group) =>
        group.objects.filter((one) => one.name === name).map((object) => ({ visited, group, object })),
      ),
  );
  const match = found.find(({ object }) => object.standing !== "InSync") ?? found[0];
  if (!match) return undefined;
  const { visited, group, object } = match;
  const { subject, state, health, message } = partOf(visited, group, object);
  const related = visited.site ? [{ kind: "Namespace", name: visited.site }] : [];
  const details = { lines: linesOf(visited, group, object), remedies: remediesOf(view, object), related };
  return { ...subject, state, health, message, ...details };
}

function linesOf({ caller, at }: Visited, { integration }: Group, { standing, holder, fields }: Tracked): string[] {
  const paths = fields?.join(", ");
  return [
    ...(paths ? [standing === "InSync" ? `Tender has just set ${paths}.` : `It differs in ${paths}.`] : []),
    `It is synced by ${integration}${caller && ` for caller ${caller}`}, and ${holder ? `held by caller ${holder}` : "records no caller"}.`,
    `It was last compared at ${formatTime(at)}.`,
  ];
}

function remediesOf({ mode }: StatusView, { standing, holder }: Tracked): string[] {
  if (standing === "InSync") return [];
  if (standing === "Held") return RELEASE;
  if (standing === "Conflict") {
    return [
      `Declare it in one caller's tree only.`,
      `To take it from ${holder ?? "no caller"}, push with --take-over.`,
    ];
  }
  if (standing === "Failed") return ["Correct its manifest or Tender's permissions, and push again."];
  return mode === "active" || standing === "Blocked" ? [] : [ACTIVATE];
}
