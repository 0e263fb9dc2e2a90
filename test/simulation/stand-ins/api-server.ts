import { isDeepStrictEqual } from "node:util";
import { APPLY_PATCH, STRATEGIC_MERGE_PATCH } from "#clusters/api.ts";
import { formatTime } from "#util/time.ts";
import { asJson, mergePatch } from "#test/support/memory-cluster.ts";
import { Etcd } from "./etcd.ts";
import { discover, route } from "./kinds.ts";
import { serverSideApply, strategicMerge } from "./patches.ts";
import { list, refusal } from "./reads.ts";

/** What each manager last applied. As a symbol, it follows the object through a restore and never into JSON. */
const APPLIED = Symbol("applied");

/**
 * An API server's versions, preconditions, patches, finalizers and lists. It neither validates nor defaults an object,
 * and knows no conflict between field managers. api-server-contract.ts holds it to a real one.
 */
export class ApiServer {
  etcd = new Etcd();
  #now;
  #snapshots = [];
  #created = 0;

  constructor(now) {
    this.#now = now;
  }

  handle(request) {
    const target = route(request.path);
    const found = !target.plural && discover(target.apiVersion);
    if (found) return { status: 200, body: found };
    if (!target.type) return refusal(404, "the server could not find the requested resource");
    if (request.method === "GET" && !target.name) return list(this.etcd, this.#snapshots, target, request);

    const body = request.body && asJson(request.body);
    const isDry = Boolean(request.method === "DELETE" ? body?.dryRun : request.query?.dryRun);
    const call = { ...request, ...target, body, isDry };
    if (call.method === "POST") return this.#create(call);
    const live = this.etcd.get(target.type.kind, target);
    if (!live) return this.#missing(call);
    if (call.method === "GET") return { status: 200, body: live };
    return call.method === "DELETE" ? this.#delete(call, live) : this.#patch(call, live);
  }

  #missing(call) {
    const { contentType, subresource, body, name, plural } = call;
    if (contentType !== APPLY_PATCH || subresource) return refusal(404, `${plural} "${name}" not found`, name);
    return body.metadata.uid ? refusal(409, "uid mismatch", name) : this.#create(call, appliedBy(call));
  }

  #create({ type, namespace, body, isDry }, applied) {
    const { apiVersion, kind } = type;
    const uid = `uid-${++this.#created}`;
    const { name = `${body.metadata.generateName}${uid}` } = body.metadata;
    if (this.etcd.get(kind, { namespace, name })) return refusal(409, `"${name}" already exists`, name);
    const generation = type.hasGeneration ? 1 : undefined;
    const metadata = { ...body.metadata, namespace, name, uid, generation, creationTimestamp: this.#timestamp() };
    const object = asJson({ apiVersion, kind, ...body, metadata, status: type.hasStatus ? undefined : body.status });
    return { status: 201, body: isDry ? object : this.etcd.put({ ...object, [APPLIED]: applied }) };
  }

  #patch(call, live) {
    const { type, name, subresource, body, isDry } = call;
    const { uid = live.metadata.uid, resourceVersion = live.metadata.resourceVersion } = body.metadata ?? {};
    if (resourceVersion !== live.metadata.resourceVersion) return refusal(409, "the object has been modified", name);
    if (uid !== live.metadata.uid && !(type.isCustom && subresource)) return refusal(422, "uid is immutable", name);

    const next = withinReach(call, live, patched(call, live));
    if (isDeepStrictEqual(next, withoutApplied(live))) return { status: 200, body: live };
    if (type.hasGeneration && !subresource && !isDeepStrictEqual(contentOf(next), contentOf(live)))
      next.metadata.generation++;
    if (isDry) return { status: 200, body: next };
    if (next.metadata.deletionTimestamp && !next.metadata.finalizers) {
      this.etcd.remove(live);
      return { status: 200, body: next };
    }
    return { status: 200, body: this.etcd.put({ ...next, [APPLIED]: { ...live[APPLIED], ...appliedBy(call) } }) };
  }

  #delete({ name, body: { preconditions = {}, propagationPolicy } = {}, isDry }, live) {
    const { metadata } = live;
    const isMet = Object.entries(preconditions).every(([field, value]) => metadata[field] === value);
    if (!isMet) return refusal(409, "Precondition failed", name);
    if (isDry || metadata.deletionTimestamp) return { status: 200, body: live };

    const finalizers = [
      ...(metadata.finalizers ?? []),
      ...({ Foreground: [FOREGROUND], Orphan: [ORPHAN] }[propagationPolicy] ?? []),
    ];
    if (finalizers.length === 0) {
      this.etcd.remove(live);
      return { status: 200, body: { kind: "Status", status: "Success" } };
    }
    const generation = metadata.generation && { generation: metadata.generation + 1 };
    const marked = { ...metadata, ...generation, finalizers, deletionTimestamp: this.#timestamp() };
    return { status: 200, body: this.etcd.put({ ...live, metadata: marked }) };
  }

  #timestamp() {
    return formatTime(this.#now());
  }
}

export const FOREGROUND = "foregroundDeletion";
export const ORPHAN = "orphan";

const managerOf = ({ query, subresource }) => `${query?.fieldManager} ${subresource}`;
const appliedBy = (call) => (call.contentType === APPLY_PATCH ? { [managerOf(call)]: call.body } : undefined);
const withoutApplied = (object) => Object.fromEntries(Object.entries(object));
const contentOf = (object) => ({ ...object, metadata: undefined, status: undefined, [APPLIED]: undefined });

function patched(call, live) {
  if (call.contentType === APPLY_PATCH) return serverSideApply(live, live[APPLIED]?.[managerOf(call)], call.body);
  return (call.contentType === STRATEGIC_MERGE_PATCH ? strategicMerge : mergePatch)(live, call.body);
}

/** A write reaches either the status or the rest, and never what the server itself keeps in the metadata. */
function withinReach({ type, subresource }, live, next) {
  if (subresource) return { ...withoutApplied(live), ...(next.status && { status: next.status }) };
  const { uid, resourceVersion, generation, creationTimestamp, deletionTimestamp } = live.metadata;
  const finalizers = next.metadata.finalizers?.length ? next.metadata.finalizers : undefined;
  const own = { uid, resourceVersion, generation, creationTimestamp, deletionTimestamp, finalizers };
  return asJson({ ...next, metadata: { ...next.metadata, ...own }, status: (type.hasStatus ? live : next).status });
}
