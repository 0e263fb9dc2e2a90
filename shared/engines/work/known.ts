import type { View } from "#engine";
import type { Metadata } from "#kube/object.ts";
import { type Versions, versionsIn } from "#toolkit/following.ts";
import type { Watches } from "./watches.ts";

/** The versions that the scope knew of one Work and its objects when a plan was made. */
export interface Known extends Versions {
  work: string;
  /** Empty where there is none. */
  appliedWork: string;
  isObserving: boolean;
}

export function knownIn(view: View, { appliedWorks, followed }: Watches): (work: Metadata) => Known {
  const applied = new Map(view.all(appliedWorks).map(({ metadata }) => [metadata.name, metadata.resourceVersion]));
  const versions = versionsIn(view, followed);
  return ({ name, resourceVersion }) => ({
    work: resourceVersion,
    appliedWork: applied.get(name) ?? "",
    isObserving: view.isObserving,
    ...versions,
  });
}
