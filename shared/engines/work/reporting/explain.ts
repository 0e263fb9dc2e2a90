import {
  type Explanation,
  namespaceOfRef,
  type MaySee,
  type Part,
  type StatusView,
  runtimeProblems,
} from "#contract/reporting.ts";
import { describeRef, objectKey, type ObjectRef, tagOf } from "#kube/object.ts";
import { formatSince } from "#util/time.ts";
import { counted } from "#util/words.ts";
import { WORKS } from "../names.ts";
import { type Finding, isSettled } from "../progress.ts";
import { waveOf } from "../reconcile/waves.ts";
import { analyseWorks, type Analysis, partOf, rowOf } from "./rows.ts";

const MAX_NAMED = 5;
const APPROXIMATE = "The comparison is approximate: these credentials may not make a dry run.";

const REMEDIES = new Map([
  ["FoundDrifts", "Undo the change on the member, or change the manifest, which overwrites it."],
  ["NotTakenOver", "Delete the object on the member, or change the Work's applyStrategy.whenToTakeOver."],
]);

/** Of a Work, or of an object that one names. */
export function explain(view: StatusView, subject: ObjectRef, maySee: MaySee): Explanation | undefined {
  const works = analyseWorks(view);
  const asked = subject.kind === WORKS.kind && works.find(({ key }) => key === describeRef(subject));
  if (asked) return ofWork(asked, view, maySee);
  const declaring = works.flatMap((work) => {
    const finding = findingOf(work, subject);
    return finding ? { work, finding } : [];
  });
  // Of two Works that name it, the one that has applied it speaks for it.
  const declared = declaring.find(({ finding }) => finding.state.endsWith("Available")) ?? declaring[0];
  const otherWorks = declaring.filter((other) => other !== declared).map(({ work }) => work.subject);
  return declared && ofObject(subject, declared, otherWorks, view, maySee);
}

function ofWork(work: Analysis, view: StatusView, maySee: MaySee): Explanation {
  const { parts = [], ...row } = rowOf(work, view);
  const { states = [], isApproximate } = work.progress?.report ?? {};
  const notable = parts.filter(({ health, drift }) => health !== "settled" || drift);
  const named = notable
    .filter(({ subject }) => isVisible(subject, maySee))
    .sort((a, b) => Number(b.health === "failing") - Number(a.health === "failing"))
    .slice(0, MAX_NAMED);
  const more = Math.max(notable.length, states.filter((state) => !isSettled(state)).length) - named.length;
  const waits = view.notes.get(work.key)?.filter(({ reason }) => ["Contested", "Deleting"].includes(reason)) ?? [];
  const lines = [
    ...named.map((part) => describePart(part, view)),
    ...(more > 0 ? [`Not listed here: ${counted(more, "more manifest")} with something to report.`] : []),
    ...waits.map(({ message }) => message),
    ...runtimeProblems(view, work.key).filter((message) => message !== row.message),
    ...(isApproximate ? [APPROXIMATE] : []),
  ];
  return { ...row, lines, remedies: remediesFor(named), related: named.flatMap(({ subject }) => subject ?? []) };
}

function ofObject(
  subject: ObjectRef,
  declared: { work: Analysis; finding: Finding },
  otherWorks: ObjectRef[],
  view: StatusView,
  maySee: MaySee,
): Explanation {
  const { work, finding } = declared;
  // A cause may name another Work.
  const seesWorks = isVisible(work.subject, maySee);
  const part = partOf(seesWorks ? finding : { ...finding, cause: undefined }, view);
  const nameOf = (owner: ObjectRef) => (seesWorks ? `Work ${objectKey(owner)}` : "a Work in another namespace");
  const lines = [
    `It is in ${part.group} of ${nameOf(work.subject)}.`,
    ...otherWorks.map((otherWork) => `It is also named by ${nameOf(otherWork)}, which cannot own it too.`),
    ...(part.drift ? [differsIn(part.drift)] : []),
    ...(work.isStale ? ["Something has changed since Tender last looked."] : []),
    ...(work.progress?.report?.isApproximate ? [APPROXIMATE] : []),
  ];
  const { state, health, message, since } = part;
  const related = seesWorks ? [work.subject, ...otherWorks] : [];
  return { ...subject, state, health, message, since, lines, remedies: remediesFor([part]), related };
}

/** A large Work's report leaves objects out, and then only their tags show that the Work names them. */
function findingOf({ progress }: Analysis, subject: ObjectRef): Finding | undefined {
  const { findings = [], states = [] } = progress?.report ?? {};
  const { kind, namespace, name } = subject;
  const listed = findings.find((one) => one.kind === kind && one.namespace === namespace && one.name === name);
  if (listed || findings.length === states.length) return listed;

  const tag = tagOf(objectKey(subject));
  const { resource } =
    Object.values(progress?.kinds ?? {}).find((one) => one.resource.kind === kind && one.objects[tag]) ?? {};
  if (!resource) return undefined;
  const ordinals = new Set(findings.map(({ ordinal }) => ordinal));
  const [state = "", other] = new Set(states.filter((_, ordinal) => !ordinals.has(ordinal)));
  const wave = waveOf({ group: resource.apiVersion.split("/").at(-2), resource: resource.plural });
  const unknown = {
    state: "Pending",
    cause: "Its Work is too large to keep each manifest's result. Its status has them.",
  };
  return { ...subject, ordinal: -1, wave, ...(other === undefined ? { state } : unknown) };
}

function describePart({ name, group, state, since, message, drift }: Part, { now }: StatusView): string {
  const when = since ? ` ${formatSince(since, now)}` : "";
  return `${name}, in ${group}: ${state}${when}. ${message}${drift ? ` ${differsIn(drift)}` : ""}`;
}

function differsIn(paths: readonly string[]): string {
  return paths[0] === "/" ? "The member lacks all of it." : `It differs in ${paths.join(", ")}.`;
}

function remediesFor(parts: readonly Part[]): string[] {
  return [...new Set(parts.flatMap(({ state }) => REMEDIES.get(state) ?? []))];
}

function isVisible(subject: ObjectRef | undefined, maySee: MaySee): boolean {
  const home = subject && namespaceOfRef(subject);
  return home === undefined || maySee(home);
}
