import type { TaskResult } from "#contract/engine.ts";
import { compareVersions, objectKey, type ObjectName, tagOf } from "#kube/object.ts";
import { TaskClient } from "#toolkit/client.ts";
import { kindId } from "#toolkit/following.ts";
import { markRepair, nextRepairAt, retryAt } from "#toolkit/timing.ts";
import { dealtWith, droppedSince, hasTurnedUp, identifiersOf } from "../dropped.ts";
import type { Known } from "../known.ts";
import type { Manifest } from "../manifests/identify.ts";
import { isTransient } from "../manifests/outcome.ts";
import { APPLIED_WORKS, WORKS } from "../names.ts";
import { isFullVisitDue } from "../next-visit.ts";
import type { AppliedWork, Identifier, Work } from "../objects.ts";
import type { Followed, Progress, Report } from "../progress.ts";

const RETRY_MS = { least: 1000, most: 15 * 60_000 };

export interface Pair {
  work: Work;
  appliedWork: AppliedWork;
}

/** Of the valid manifests, those that a visit meant to give a turn, and those that had one. */
interface Results {
  manifests: readonly Manifest[];
  due: ReadonlySet<Manifest>;
  done: { has(manifest: Manifest): boolean };
  report: Report;
}

/**
 * Tells a visit what the last one left to do, and writes the saved progress for the next. An object counts as dealt with at the
 * version that the scope knew before the visit read it, or at that of the visit's own write. So the visit's writes wake
 * nothing, and anyone else's do.
 */
export class Ledger {
  readonly #client: TaskClient;
  readonly #name: ObjectName;
  readonly #old: Progress | undefined;
  readonly #isFullVisit: boolean;
  readonly known: Known;

  constructor(client: TaskClient, name: ObjectName, old: Progress | undefined, known: Known) {
    this.#client = client;
    this.#name = name;
    this.#old = old;
    this.#isFullVisit = isFullVisitDue(old, client.now());
    this.known = known;
  }

  isFollowed(manifest: Manifest): boolean {
    return this.#followed(manifest) !== undefined;
  }

  /** Whether both statuses are still the last visit's, so that only what has changed since needs a turn. */
  canBuildOn(pair: Pair): boolean {
    return this.#old?.left === stateOf(pair) && Boolean(this.#old.isObserved) === this.#client.isObserving;
  }

  /** The last visit's. */
  get report(): Report | undefined {
    return this.#old?.report;
  }

  get isUnfinished(): boolean {
    return this.#old?.isUnfinished === true;
  }

  hasChanged(manifest: Manifest): boolean {
    if (this.#isFullVisit) return true;
    const followed = this.#followed(manifest) ?? {};
    const isUnseen = this.known.isBlindTo(kindId(manifest.resource)) && !this.isUnfinished;
    const isChanged = isUnseen || followed.version !== this.#versionOf(manifest);
    return isChanged && nextRepairAt(followed.repairedUntil) <= this.#client.now();
  }

  /** The objects of dropped manifests that the member has, and that call for a look. */
  strays(manifests: readonly Manifest[]): Identifier[] {
    const dropped = droppedSince(
      this.#old,
      kindsOf(manifests, () => ({})),
      this.#client.now(),
    );
    const needsAll = this.#isFullVisit || this.#old?.isObserved;
    return identifiersOf(needsAll ? dropped : dropped.filter((one) => hasTurnedUp(one, this.known)), this.known);
  }

  /** For a Work that is gone or going. */
  followNothing(): Progress {
    const { work, appliedWork } = this.known;
    return {
      at: this.#client.now(),
      work: later(work, this.#client.writtenVersion(WORKS, this.#name)),
      appliedWork: later(appliedWork, this.#client.writtenVersion(APPLIED_WORKS, { name: this.#name.name })),
      kinds: {},
      fullVisitAt: this.#client.now(),
      isObserved: this.#client.isObserving || undefined,
      report: this.report,
    };
  }

  /** For a visit that stops before any manifest's turn. The next starts from the top, with these objects followed. */
  postpone(manifests: readonly Manifest[]): TaskResult {
    const kinds = kindsOf(manifests, (manifest) => this.#followed(manifest) ?? {});
    const dropped = droppedSince(this.#old, kinds, this.#client.now());
    const fullVisitAt = this.#old?.fullVisitAt;
    return { progress: { ...this.followNothing(), kinds, dropped, fullVisitAt, isUnfinished: true } };
  }

  close(before: Pair, after: Pair, { manifests, due, done, report }: Results): TaskResult {
    const now = this.#client.now();
    const goesOn = this.canBuildOn(before);
    const kinds = kindsOf(manifests, (manifest) => {
      if (done.has(manifest)) return this.#dealtWith(manifest, { mayBeRepair: goesOn });
      return due.has(manifest) ? {} : (this.#followed(manifest) ?? {});
    });
    const isUnfinished = [...due].some((manifest) => !done.has(manifest));
    const dropped = dealtWith(droppedSince(this.#old, kinds, now), this.known, now);
    const fullVisitAt = goesOn && !this.#isFullVisit ? this.#old?.fullVisitAt : now;
    const progress = {
      ...this.followNothing(),
      kinds,
      dropped,
      fullVisitAt,
      left: stateOf(after),
      isUnfinished,
      report,
    };
    if (!report.states.some(isTransient)) return { progress };

    const failingSince = (goesOn ? this.#old?.failingSince : undefined) ?? now;
    return { progress: { ...progress, failingSince }, wakeAt: retryAt(now, failingSince, RETRY_MS) };
  }

  #dealtWith(manifest: Manifest, { mayBeRepair }: { mayBeRepair: boolean }): Followed {
    const now = this.#client.now();
    const written = this.#client.writtenVersion(manifest.resource, manifest.target);
    const { repairedUntil = 0 } = this.#followed(manifest) ?? {};
    const until = mayBeRepair && written ? markRepair(now, repairedUntil) : repairedUntil;
    return { version: later(this.#versionOf(manifest) ?? "", written), repairedUntil: until > now ? until : undefined };
  }

  #followed({ resource, target }: Manifest): Followed | undefined {
    return this.#old?.kinds[kindId(resource)]?.objects[tagOf(objectKey(target))];
  }

  #versionOf({ resource, target }: Manifest): string | undefined {
    return this.known.versionOf(kindId(resource), tagOf(objectKey(target)));
  }
}

function kindsOf(manifests: readonly Manifest[], followedOf: (manifest: Manifest) => Followed): Progress["kinds"] {
  const kinds: Progress["kinds"] = {};
  for (const manifest of manifests) {
    const { apiVersion, kind, plural } = manifest.resource;
    const { objects } = (kinds[kindId(manifest.resource)] ??= { resource: { apiVersion, kind, plural }, objects: {} });
    objects[tagOf(objectKey(manifest.target))] = followedOf(manifest);
  }
  return kinds;
}

function stateOf({ work, appliedWork }: Pair): string {
  return [work, appliedWork].map(({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`).join();
}

function later(known: string, written = ""): string {
  return compareVersions(written, known) > 0 ? written : known;
}
