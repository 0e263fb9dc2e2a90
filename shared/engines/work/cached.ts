import type { View, Watch } from "#contract/engine.ts";
import { describeObject, type Metadata, type ObjectName, objectKey, type Resource, tagOf } from "#kube/object.ts";
import { kindId, type Versions, versionsIn } from "#toolkit/following.ts";
import { readProgress } from "./progress.ts";
import { WORKS } from "./names.ts";
import type { Watches } from "./watches.ts";

/** The versions of one Work and its objects in the snapshot that its task was decided on. */
export interface Cached extends Versions {
  work: string;
  /** Empty where there is none. */
  appliedWork: string;
  isObserving: boolean;
  /** Of a followed object that exists. */
  nameOf(kind: string, tag: string): ObjectName | undefined;
  /** False where the last reconcile to this version of another Work found none of the objects in it. */
  mayDeclare(work: Metadata, objects: readonly { resource: Resource; live: { metadata: Metadata } }[]): boolean;
}

export function cachedIn(view: View, { appliedWorks, followed }: Watches): (work: Metadata) => Cached {
  const applied = new Map(view.all(appliedWorks).map(({ metadata }) => [metadata.name, metadata.resourceVersion]));
  const versions = versionsIn(view, followed);
  const nameOf = namesIn(view, followed);
  const mayDeclare: Cached["mayDeclare"] = (work, objects) => {
    const progress = readProgress(view.savedProgress.get(describeObject(WORKS, work))?.progress);
    if (progress?.work !== work.resourceVersion) return true;
    const kinds = Object.values(progress.kinds);
    return objects.some(({ resource, live }) =>
      kinds.some((kind) => kind.resource.kind === resource.kind && tagOf(objectKey(live.metadata)) in kind.objects),
    );
  };
  return ({ name, resourceVersion }) => ({
    work: resourceVersion,
    appliedWork: applied.get(name) ?? "",
    isObserving: view.isObserving,
    nameOf,
    mayDeclare,
    ...versions,
  });
}

/** Indexes a kind only once it is asked for, which most passes never do. */
function namesIn(view: View, followed: readonly Watch[]): Cached["nameOf"] {
  const kinds = new Map<string, Map<string, ObjectName>>();
  const index = (kind: string) => {
    const watch = followed.find(({ resource }) => kindId(resource) === kind);
    const facts = watch ? view.all(watch) : [];
    return new Map(facts.map(({ metadata }) => [tagOf(objectKey(metadata)), metadata]));
  };
  return (kind, tag) => {
    const names = kinds.get(kind) ?? index(kind);
    kinds.set(kind, names);
    return names.get(tag);
  };
}
