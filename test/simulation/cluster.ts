import { isSuccess, MERGE_PATCH, pathOf } from "#clusters/api.ts";
import { describeObject } from "#kube/object.ts";
import { typeOf } from "#test/support/api-server/kinds.ts";
import { ApiServer, FOREGROUND, ORPHAN } from "#test/support/api-server/server.ts";
import { formatTime } from "#util/time.ts";
import { Webhooks } from "./stand-ins/webhooks.ts";

export const nameOf = (object) => describeObject(object, object.metadata);
export const conditionOf = (object, type) => object?.status?.conditions?.find((one) => one.type === type);
export const is = (object, type) => conditionOf(object, type)?.status === "True";

/** One simulated cluster, as its users and its own controllers reach it: at once, and without faults. */
export class Cluster {
  /** Each runs a moment after any change, and acts on the state that it finds. */
  controllers = [() => this.#orphanDependents(), () => this.#collectGarbage()];
  /** Each open watch, as the function that breaks it. */
  connections = new Set();
  unreachableUntil = 0;
  isTendingDue = false;
  #sim;

  constructor(sim, name) {
    this.#sim = sim;
    this.name = name;
    this.server = new ApiServer(() => sim.now);
    this.etcd = this.server.etcd;
    this.webhooks = new Webhooks(this.etcd, () => sim.now);
    this.etcd.listeners.add(({ kind }) => kind !== "Event" && this.tendSoon());
  }

  get isReachable() {
    return this.unreachableUntil <= this.#sim.now;
  }

  disconnect() {
    for (const cut of this.connections) cut();
  }

  tendSoon() {
    if (this.isTendingDue) return;
    this.isTendingDue = true;
    this.#sim.after(this.#sim.random.span(10, 2000), () => {
      this.isTendingDue = false;
      for (const controller of this.controllers) controller();
    });
  }

  all(kind) {
    return this.etcd.all(kind);
  }

  get(kind, name, namespace) {
    return this.etcd.get(kind, { namespace, name });
  }

  create(object) {
    const path = pathOf(typeOf(object.kind), { namespace: object.metadata.namespace });
    const created = this.#send(object, { method: "POST", path, body: object });
    return object.status ? this.setStatus(created, object.status) : created;
  }

  patch(object, body, subresource) {
    const path = pathOf(typeOf(object.kind), object.metadata, subresource);
    return this.#send(object, { method: "PATCH", path, body, contentType: MERGE_PATCH });
  }

  /** `conditions` replace those of their types, and leave the others. */
  setStatus(object, { conditions, ...fields }) {
    const lastTransitionTime = formatTime(this.#sim.now);
    const fresh = conditions?.map((one) => ({ message: "", reason: one.type, ...one, lastTransitionTime }));
    const kept = object.status?.conditions?.filter((old) => !fresh?.some(({ type }) => type === old.type)) ?? [];
    return this.patch(object, { status: { ...fields, conditions: fresh && [...kept, ...fresh] } }, "status");
  }

  delete(object, propagationPolicy) {
    this.#send(object, {
      method: "DELETE",
      path: pathOf(typeOf(object.kind), object.metadata),
      body: { propagationPolicy },
    });
  }

  #send(object, request) {
    const before = this.etcd.revision;
    const reply = this.server.handle(request);
    if (!isSuccess(reply)) throw new Error(`${request.method} ${request.path} failed: ${reply.body.message}`);
    if (this.etcd.revision !== before) {
      const detail = request.method === "PATCH" ? request.body : "";
      this.#sim.trace?.(
        this.name,
        `${request.method} ${nameOf(object)} @${this.etcd.revision} ${JSON.stringify(detail)}`,
      );
    }
    return reply.body;
  }

  #orphanDependents() {
    const objects = this.etcd.everything();
    for (const owner of objects.filter(({ metadata }) => metadata.finalizers?.includes(ORPHAN))) {
      const { uid, finalizers } = owner.metadata;
      for (const object of objects) {
        const owners = object.metadata.ownerReferences ?? [];
        const others = owners.filter((one) => one.uid !== uid);
        if (others.length < owners.length)
          this.patch(object, { metadata: { ownerReferences: others.length > 0 ? others : null } });
      }
      this.patch(owner, { metadata: { finalizers: finalizers.filter((one) => one !== ORPHAN) } });
    }
  }

  #collectGarbage() {
    const objects = this.etcd.everything();
    const isWaiting = ({ metadata }) => metadata.finalizers?.includes(FOREGROUND);
    const living = new Set(objects.filter((object) => !isWaiting(object)).map(({ metadata }) => metadata.uid));
    const owners = ({ metadata }) => metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
    const isOrphan = (object) => owners(object).length > 0 && !owners(object).some((uid) => living.has(uid));
    const orphans = objects.filter(isOrphan);
    for (const orphan of orphans) this.delete(orphan);
    for (const owner of objects.filter(isWaiting)) {
      if (orphans.some((orphan) => owners(orphan).includes(owner.metadata.uid))) continue;
      this.patch(owner, { metadata: { finalizers: owner.metadata.finalizers.filter((one) => one !== FOREGROUND) } });
    }
  }
}
