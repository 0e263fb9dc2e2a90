import type { Task } from "#contract/engine.ts";
import { earliest, nextRepairAt } from "#toolkit/timing.ts";
import { hasTurnedUp } from "./dropped.ts";
import type { Known } from "./known.ts";
import type { Progress } from "./progress.ts";

/** How often objects are read where their kind cannot be watched. */
const BLIND_POLL_MS = 30_000;
/** It sets no timer. Resync wakes the scope every five minutes, which makes it once an hour. */
const FULL_VISIT_EVERY_MS = 55 * 60_000;

interface State {
  progress: Progress | undefined;
  known: Known;
  /** What the last visit asked for. */
  wakeAt: number | undefined;
}

interface NextVisit {
  due?: Pick<Task, "reason" | "basis">;
  /** The plurals of the changed objects whose repair has to wait. */
  contested: string[];
  wakeAt?: number;
}

/** A Work is due when something is not as its last visit left it, or when that visit asked to be run again. */
export function nextVisit({ progress, known, wakeAt = Infinity }: State, now: number): NextVisit {
  if (!progress) return { due: { reason: "Look at a new Work", basis: known.work }, contested: [] };

  const changes = changedObjects(progress, known);
  const [ready, resting] = [changes.filter(({ dueAt }) => dueAt <= now), changes.filter(({ dueAt }) => dueAt > now)];
  const pollAt = Object.keys(progress.kinds).some((kind) => known.isBlindTo(kind))
    ? progress.at + BLIND_POLL_MS
    : Infinity;
  const reasons: [boolean, string][] = [
    [progress.isUnfinished === true, "Go on with the Work"],
    [progress.work !== known.work, "The Work changed"],
    [progress.appliedWork !== known.appliedWork, "Its AppliedWork changed"],
    [ready.length > 0, `Its ${pluralsOf(ready).join(" and ")} changed on the member`],
    [
      progress.dropped?.some((one) => hasTurnedUp(one, known)) ?? false,
      "An object that it no longer names is on the member",
    ],
    [Boolean(progress.isObserved) && !known.isObserving, "Do what was only observed"],
    [!progress.report, "Look at a Work that has no report yet"],
    [wakeAt <= now, "Try again"],
    [pollAt <= now, "Read the objects that cannot be watched"],
    [isFullVisitDue(progress, now), "Compare every object, as once an hour"],
  ];
  const reason = reasons.find(([holds]) => holds)?.[1];
  const basis = [known.work, known.appliedWork, ...ready.map(({ version }) => version)].join();
  return {
    due: reason === undefined ? undefined : { reason, basis },
    contested: pluralsOf(resting),
    wakeAt: earliest([pollAt > now ? pollAt : undefined, ...resting.map(({ dueAt }) => dueAt)]),
  };
}

/** After an etcd restore a version can be given out twice, so versions alone may hide a change. */
export function isFullVisitDue(progress: Progress | undefined, now: number): boolean {
  return (progress?.fullVisitAt ?? 0) + FULL_VISIT_EVERY_MS <= now;
}

function changedObjects({ kinds }: Progress, known: Known) {
  return Object.entries(kinds).flatMap(([kind, { resource, objects }]) =>
    Object.entries(objects).flatMap(([tag, followed]) => {
      const version = known.versionOf(kind, tag);
      if (version === followed.version) return [];
      return { plural: resource.plural, version, dueAt: nextRepairAt(followed.repairedUntil) };
    }),
  );
}

function pluralsOf(changes: { plural: string }[]): string[] {
  return [...new Set(changes.map(({ plural }) => plural))];
}
