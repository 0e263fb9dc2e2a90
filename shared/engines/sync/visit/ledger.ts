import type { Note, TaskResult } from "#contract/engine.ts";
import { describeObject, objectKey, tagOf } from "#kube/object.ts";
import { kindId, type Versions } from "#toolkit/following.ts";
import { MAX_WITHHELD, withheldNote } from "#toolkit/observe.ts";
import { FREE_REPAIRS, markRepair, REPAIR_PAUSE_MS, retryAt } from "#toolkit/timing.ts";
import { type Group, nameOf, siteKey, type SyncStanding, type Tracked, type Visited } from "../progress.ts";
import type { Chore } from "../writing/chores.ts";
import type { Finding, Report } from "./report.ts";

const RETRY_MS = { least: 2000, most: 5 * 60_000 };
const POLL_MS = 10 * 60_000;
/** No watch shows an object that appears with our annotations on it. */
const SWEEP_MS = 60 * 60_000;

/** Saved progress and its notes must fit one journal entry, however little they compress. */
const LIMITS = { characters: 70_000, fields: 10, messages: 20, messageLength: 500 };

/** What a task is told about its site. */
export interface Order {
  cluster: string;
  caller: string;
  site: string;
  last: Visited | undefined;
  /** The last visit to another of the caller's sites. */
  lastAt(site: string): Visited | undefined;
  known: Versions;
  isObserving: boolean;
}

/** What stands if a visit goes no further. It names no bundle, so the site is due at once. */
export function interrupted({ caller, site, last, isObserving }: Order, chores: Chore[]): Visited {
  const blank = { at: 0, groups: [], unlisted: 0, counts: [], errors: [], warnings: [], pacedUntil: 0 };
  return { ...blank, ...last, type: "visited", caller, site, digest: undefined, wasObserving: isObserving, chores };
}

interface Ending {
  report: Report;
  digest: string;
  chores: Chore[];
  now: number;
}

/** Reduces a report to what may be journalled: names, paths and messages, and no value. */
export function resultOf(order: Order, { report, digest, chores, now }: Ending): TaskResult {
  const { last } = order;
  const troubledSince = report.isClean
    ? undefined
    : ((last?.digest === digest ? last.troubledSince : undefined) ?? now);
  const progress: Visited = {
    ...interrupted(order, chores),
    ...track(order, report.findings),
    digest: report.isUnfinished ? undefined : digest,
    at: now,
    counts: report.counts,
    errors: firstOf(report.errors),
    warnings: firstOf(report.warnings),
    pacedUntil: Math.min(markRepair(now, last?.pacedUntil), now + FREE_REPAIRS * REPAIR_PAUSE_MS),
    troubledSince,
    tally: tallyToKeep(report, digest) ?? last?.tally,
    clusterVerdict: report.errors.size === 0 ? report.clusterVerdict : undefined,
    hold: report.hold,
    allowanceSpent: hasDeletedAll(report) ? digest : last?.allowanceSpent,
  };
  const retry = troubledSince === undefined ? Infinity : retryAt(now, troubledSince, RETRY_MS);
  const routine = report.needsPolling || progress.unlisted > 0 ? POLL_MS : SWEEP_MS;
  const wakeAt = Math.min(retry, now + routine, report.changesAt ?? Infinity);
  return { progress, notes: notesOf(order, progress, report.findings), wakeAt };
}

/** A count that lacks some of the site's kinds is not one to go by later. */
export function tallyToKeep({ tally, unread }: Report, digest: string): Visited["tally"] {
  return tally && unread.size === 0 ? { ...tally, digest } : undefined;
}

function hasDeletedAll({ errors, isUnfinished, findings }: Report): boolean {
  const isOwed = ({ verdict, outcome }: Finding) => verdict === "delete" && outcome !== "done";
  return errors.size === 0 && !isUnfinished && !findings.some(isOwed);
}

/** What needs attention is listed first, in case not all fit. */
function track(order: Order, findings: Finding[]): Pick<Visited, "groups" | "unlisted"> {
  const present = findings.filter(
    ({ state, verdict, outcome }) => state !== "undesired" || (verdict === "delete" && outcome !== "done"),
  );
  const isInSync = (finding: Finding) => Number(standingOf(finding) === "InSync");
  const groups = new Map<string, Group>();
  let [characters, unlisted] = [0, 0];
  for (const finding of present.sort((a, b) => isInSync(a) - isInSync(b))) {
    const { integration, kind, resource } = finding;
    const object = tracked(order, finding);
    characters += [object.name, object.version, object.holder, object.remark, object.fields].join().length;
    if (characters > LIMITS.characters) {
      unlisted++;
      continue;
    }
    const key = [integration, kind, resource?.apiVersion].join();
    const group = groups.get(key) ?? { integration, kind, resource, objects: [] };
    group.objects.push(object);
    groups.set(key, group);
  }
  return { groups: [...groups.values()], unlisted };
}

function tracked({ site, known }: Order, finding: Finding): Tracked {
  const { name, resource, state, holder, remark, changes, written } = finding;
  const seen = resource && known.versionOf(kindId(resource), tagOf(objectKey(nameOf(site, finding, name))));
  const paths = state === "new" ? [] : (changes ?? []).slice(0, LIMITS.fields).map(({ path }) => path);
  return {
    name,
    standing: standingOf(finding),
    holder,
    remark,
    fields: paths.length > 0 ? paths : undefined,
    // A change between this read and the start of following would go unseen, so a first look does not count.
    version: seen && (written ?? seen),
  };
}

function standingOf({ state, verdict, outcome, isHeld }: Finding): SyncStanding {
  if (isHeld) return "Held";
  if (verdict === "conflict") return "Conflict";
  if (outcome === "failed") return "Failed";
  if (outcome === "blocked") return "Blocked";
  if (outcome === "done" || (state === "identical" && verdict === "nothing")) return "InSync";
  return (
    { new: "Missing", drifted: "Drifted", undesired: "Leftover", revised: "Outdated", identical: "Outdated" } as const
  )[state];
}

function notesOf({ cluster, site }: Order, { errors, hold }: Visited, findings: Finding[]): Note[] {
  const wanted = findings.filter(({ outcome }) => outcome === "planned").slice(0, MAX_WITHHELD);
  const notes = wanted.map((finding) =>
    withheldNote(
      describeObject(finding.resource ?? finding, nameOf(site, finding, finding.name)),
      `${finding.verdict === "delete" ? "Prune it" : "Apply its manifest"} for ${finding.integration}`,
    ),
  );
  const subject = siteKey(cluster, "", site);
  return [
    ...(errors[0] ? [{ subject, reason: "SyncFailed", message: errors[0] }] : []),
    ...(hold ? [{ subject, reason: "DeletionsHeld", message: hold }] : []),
    ...notes,
  ];
}

function firstOf(messages: ReadonlySet<string>): string[] {
  return [...messages].slice(0, LIMITS.messages).map((message) => message.slice(0, LIMITS.messageLength));
}
