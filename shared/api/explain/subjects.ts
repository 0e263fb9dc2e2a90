import { objectsOf } from "#runtime/reconcile/view.ts";
import { controllerOf } from "#runtime/scopes.ts";
import { type ObjectRef, refOf } from "#kube/object.ts";
import type { MeantKind } from "../kinds.ts";
import type { Seen } from "../reading/reader.ts";

export type Located = ObjectRef & { cluster: string };

/** A scope with its objects of the kind that is asked about. */
export type Searched = Seen & { subjects: Located[] };

/** The kind that a spelling means, as far as the scopes know one. */
export function kindAmong(readings: readonly Searched[], { named, isMeant }: MeantKind): string | undefined {
  const watched = () =>
    readings.flatMap(({ scope, statusView }) =>
      controllerOf(scope)
        .watches(statusView)
        .map(({ resource }) => resource.kind),
    );
  return named ?? readings.flatMap(({ subjects }) => subjects)[0]?.kind ?? watched().find(isMeant);
}

/** The objects of a kind that the scope lists, with or without rows of their own. */
export function subjectsIn({ scope, snapshot, statusView }: Seen, { isMeant }: MeantKind): Located[] {
  const { cluster } = scope;
  const controller = controllerOf(scope);
  const own = controller.reporting?.kinds.find(({ kind }) => isMeant(kind));
  const watches = own ? controller.watches(statusView).filter(({ resource }) => resource.kind === own.kind) : [];
  // Watches are cheaper to read than rows, and also have the objects that the engine leaves alone.
  const watched = watches.flatMap((watch) =>
    [...objectsOf(snapshot, watch).values()].flatMap(({ fact }) => (fact ? refOf(watch.resource, fact.metadata) : [])),
  );
  const rows = watched.length > 0 ? [] : (controller.reporting?.rows(statusView) ?? []);
  const parts = rows.flatMap(({ parts = [] }) => parts.flatMap(({ subject }) => subject ?? []));
  return [...watched, ...rows, ...parts]
    .filter(({ kind }) => isMeant(kind))
    .map(({ kind, namespace, name }) => ({ cluster, kind, namespace, name }));
}
