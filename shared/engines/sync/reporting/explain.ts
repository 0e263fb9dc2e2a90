import type { Explanation, Row, StatusView } from "#contract/reporting.ts";
import { formatTime } from "#util/time.ts";
import type { ObjectRef } from "#kube/object.ts";
import { allProgress, type Group, nameOf, type Tracked, type TargetProgress } from "../progress.ts";
import { bundleRows, partOf, targetRow, analyseTargets } from "./rows.ts";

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
  const target = analyseTargets(view).find((one) => isAsked(one.subject));
  return target ? explainTarget(view, targetRow(view, target), target.byCaller) : explainObject(view, subject);
}

function explainTarget({ mode }: StatusView, { parts = [], ...row }: Row, byCaller: TargetProgress[]): Explanation {
  const unsettled = parts.filter(({ health }) => health !== "settled").slice(0, MAX_LINES);
  const messages = byCaller
    .flatMap(({ errors, hold, warnings }) => [...errors, ...(hold ? [hold] : []), ...warnings])
    .filter((text) => text !== row.message);
  const remedies = [
    ...(row.state === "Failed" ? ["Mend what the errors name. Until then, nothing is pruned here."] : []),
    ...(byCaller.some(({ hold }) => hold) ? RELEASE : []),
    ...(unsettled.length > 0 && mode !== "active" ? [ACTIVATE] : []),
  ];
  const lines = [...unsettled.map(({ name, state, message }) => `${name} is ${state}. ${message}`), ...messages];
  return { ...row, lines, remedies, related: unsettled.flatMap(({ subject }) => subject ?? []) };
}

/** Where two callers declare one object, the one that is in trouble has more to tell. */
function explainObject(view: StatusView, { kind, namespace, name }: ObjectRef): Explanation | undefined {
  const found = allProgress(view).flatMap((progress) =>
    progress.groups
      .filter((group) => (group.resource ?? group).kind === kind)
      .filter((group) => nameOf(progress.target, group, name).namespace === namespace)
      .flatMap((group) =>
        group.objects.filter((one) => one.name === name).map((object) => ({ progress, group, object })),
      ),
  );
  const match = found.find(({ object }) => object.standing !== "InSync") ?? found[0];
  if (!match) return undefined;
  const { progress, group, object } = match;
  const { subject, state, health, message } = partOf(progress, group, object);
  const related = progress.target ? [{ kind: "Namespace", name: progress.target }] : [];
  const details = { lines: linesOf(progress, group, object), remedies: remediesOf(view, object), related };
  return { ...subject, state, health, message, ...details };
}

function linesOf(
  { caller, at }: TargetProgress,
  { integration }: Group,
  { standing, holder, fields }: Tracked,
): string[] {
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
