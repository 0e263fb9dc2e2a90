import * as z from "zod";
import { describeObject, Metadata, objectKey } from "#kube/object.ts";
import { ApiServer } from "./api-server/server.ts";
import { intercept } from "./rig.ts";

export const CONFIG_MAPS = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };

export const Guest = z.object({
  metadata: Metadata.extend({ annotations: z.record(z.string(), z.string()).optional() }),
  data: z.object({ seat: z.literal("yes").optional(), filler: z.string().optional() }).optional(),
});

/** The smallest engine with a budget: it seats a namespace's ConfigMaps, in order of name, while there is room. */
export function seats(namespace, room = 1, schema = Guest) {
  const guests = { resource: CONFIG_MAPS, schema, namespace };
  function decide(view) {
    const claims = view.claims(guests);
    const all = view.all(guests).toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name));
    const standing = all.filter(({ metadata, data }) => !data?.seat && !claims.has(objectKey(metadata)));
    const free = Math.max(0, room - (all.length - standing.length));
    const ready = standing.filter(({ metadata }) => !view.isBackingOff(CONFIG_MAPS, metadata));
    const write = { verb: "merge", resource: CONFIG_MAPS, body: { data: { seat: "yes" } }, spends: 1, reason: "Seat" };
    const note = { reason: "Full", message: "Every seat is taken" };
    return {
      writes: ready.slice(0, free).map(({ metadata }) => ({ ...write, target: metadata })),
      notes: ready.slice(free).map(({ metadata }) => ({ ...note, subject: describeObject(CONFIG_MAPS, metadata) })),
      tasks: [],
    };
  }
  const controller = { watches: () => [guests], decide };
  return { name: "seats", settings: z.object({}), schemas: [schema], guests, open, ...controller };
}

/** A test's engine is its own controller, so that `{ ...engine, decide }` replaces a part of it. */
function open() {
  return this;
}

/** An API server in memory that has these ConfigMaps, each as `namespace/name`. It records the writes of others. */
export function configMapServer(keys) {
  const server = new ApiServer();
  function create(key) {
    const [namespace, name] = key.split("/");
    const body = { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name } };
    return server.handle({ method: "POST", path: `/api/v1/namespaces/${namespace}/configmaps`, body }).body;
  }
  for (const key of keys) create(key);
  const get = (path) => server.handle({ method: "GET", path }).body;
  return { ...intercept({ send: async (request) => server.handle(request) }), create, get };
}
