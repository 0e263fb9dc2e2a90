import type { View } from "#engine";
import type { Metadata } from "#kube/object.ts";
import type { Watches } from "./watches.ts";

/** The versions that the scope knew of one Work and its objects when a plan was made. */
export interface Known {
  work: string;
  /** Empty where there is none. */
  appliedWork: string;
  isObserving: boolean;
  versionOf(kind: string, tag: string): string | undefined;
  /** Whether changes to objects of the kind may go unseen. */
  isBlindTo(kind: string): boolean;
}

export function knownIn(view: View, { appliedWorks, followed }: Watches): (work: Metadata) => Known {
  const applied = new Map(view.all(appliedWorks).map(({ metadata }) => [metadata.name, metadata.resourceVersion]));
  const versions = new Map([...followed].map(([kind, watch]) => [kind, view.versions(watch)]));
  const blind = new Set([...followed].filter(([, watch]) => view.isBlind(watch)).map(([kind]) => kind));
  return ({ name, resourceVersion }) => ({
    work: resourceVersion,
    appliedWork: applied.get(name) ?? "",
    isObserving: view.isObserving,
    versionOf: (kind, tag) => versions.get(kind)?.(tag),
    isBlindTo: (kind) => blind.has(kind),
  });
}
