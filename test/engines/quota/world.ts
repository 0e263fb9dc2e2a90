import { quota } from "#engines/quota/index.ts";
import { adapters } from "#engines/quota/jobs/adapters.ts";
import { dialects, watchesFor } from "#engines/quota/versions/dialect.ts";
import { isRecord } from "#kube/json.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import { formatTime, parseTime } from "#kube/time.ts";
import { condition, flavor, NAMESPACE, namespace, START } from "./builders.ts";

const typeOf = ({ apiVersion, kind }) => `${apiVersion} ${kind}`;
const ALL_WATCHES = [...dialects.flatMap(watchesFor), ...adapters.map(({ watch }) => watch)];
const WATCHES = new Map(ALL_WATCHES.map((watch) => [typeOf(watch.resource), watch]));
const NAMESPACED = new Set(["Workload", "LocalQueue", "LimitRange", "Job"]);
const LIST_KEYS = { conditions: "type", admissionChecks: "name" };
const MAX_PASSES = 50;

const asJson = (value) => JSON.parse(JSON.stringify(value));

/** A world with the usual namespace and flavor in it, left to settle. */
export function settled(objects, settings = {}) {
  return unsettled(objects, settings).settle();
}

export function unsettled(objects, settings = {}) {
  return new World(settings).add(namespace(), flavor(), objects);
}

/**
 * A cluster and the runtime, in memory. Objects are named `Kind/name` in the usual namespace, else
 * `Kind/namespace/name`; a bare name is a Workload's. Each new object is a second younger than the one before.
 */
export class World {
  now = parseTime(START);
  /** What open claims spend, by Workload key. */
  claims = new Map();
  /** The same, by Job key. */
  starts = new Map();
  backingOff = new Set();
  /** Every Event of a write that was carried out. */
  events = [];
  #records = new Map();
  #version = 0;
  #created = 0;

  constructor(settings = {}) {
    this.settings = quota.settings.parse(settings);
  }

  /** Creates the objects, or replaces those that exist. */
  add(...objects) {
    for (const object of objects.flat(Infinity)) {
      const old = this.#records.get(describeObject(object, object.metadata))?.object;
      const creationTimestamp = formatTime(parseTime(START) - 86_400_000 + 1000 * this.#created++);
      const identity = old?.metadata ?? { uid: `uid-${object.metadata.name}`, creationTimestamp };
      this.#store({ status: old?.status, ...object, metadata: { ...identity, ...object.metadata } });
    }
    return this;
  }

  get(name) {
    return this.#records.get(subjectOf(name))?.object;
  }

  all(kind) {
    return this.#recordsOf(kind).map(({ object }) => object);
  }

  patch(name, patch) {
    this.#store(mergePatch(this.get(name), patch));
    return this;
  }

  /** Writes conditions as another controller would. */
  setConditions(name, ...conditions) {
    const stamped = conditions.map((fresh) => ({ ...fresh, lastTransitionTime: formatTime(this.now) }));
    return this.patch(name, { status: { conditions: mergeList(this.get(name).status?.conditions, stamped, "type") } });
  }

  delete(name) {
    return this.patch(name, { metadata: { deletionTimestamp: formatTime(this.now) } });
  }

  finish(name) {
    return this.setConditions(name, condition("Finished", true, "Succeeded"));
  }

  /** Plays the owner of an evicted Workload whose pods are gone. */
  release(name) {
    const { reason } = this.condition(name, "Evicted");
    return this.patch(name, { status: { admission: null } }).setConditions(
      name,
      condition("QuotaReserved", false, "PendingEvaluation"),
      condition("Admitted", false, "NoReservation"),
      condition("Requeued", reason === "Preempted", reason),
    );
  }

  advance(seconds) {
    this.now += seconds * 1000;
    return this;
  }

  /** `arrange` may reorder each watch's facts. */
  plan(arrange = (facts) => facts) {
    const keysOf = (records) => new Set(records.map(({ object }) => objectKey(object.metadata)));
    const watched = (resource) =>
      this.#recordsOf(resource.kind).filter(({ object }) => object.apiVersion === resource.apiVersion);
    return quota.decide({
      now: this.now,
      settings: this.settings,
      all: ({ resource }) => arrange(watched(resource).flatMap(({ fact }) => fact ?? [])),
      unreadable: ({ resource }) => keysOf(watched(resource).filter(({ readable }) => !readable)),
      isServed: ({ resource }) => watched(resource).length > 0,
      claims: ({ resource }) => this.#claimsOn(resource),
      isBackingOff: (_resource, { name }) => this.backingOff.has(name),
      memos: new Map(),
    });
  }

  /** Opens the claims of the next plan, and sends nothing. */
  claim() {
    for (const { resource, target, spends } of this.plan().writes) {
      if (spends) this.#claimsOn(resource).set(objectKey(target), asJson(spends));
    }
    return this;
  }

  carryOut(writes) {
    for (const write of writes) {
      const subject = describeObject(write.resource, write.target);
      const record = this.#records.get(subject);
      if (record?.object.metadata.resourceVersion !== write.target.resourceVersion) {
        throw new Error(`${subject} was written at a stale version`);
      }
      this.events.push(...(write.events ?? []));
      if (write.verb === "create") this.#create(write);
      else if (write.verb === "delete") this.delete(subject);
      else if (write.verb === "merge") this.patch(subject, asJson(write.body));
      else this.#applyStatus(record, write.manager, asJson(write.body.status));
    }
    return this;
  }

  settle() {
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const { writes } = this.plan();
      if (writes.length === 0) return this;
      this.carryOut(writes);
    }
    throw new Error(
      `Still writing: ${this.plan()
        .writes.map(({ target, reason }) => `${target.name}: ${reason}`)
        .join("\n")}`,
    );
  }

  /** Settles and releases the evicted, until no evicted Workload holds quota. */
  comeToRest() {
    for (let round = 0; round < MAX_PASSES; round++) {
      const leaving = this.settle()
        .having("Evicted")
        .filter((name) => this.assignments(name));
      if (leaving.length === 0) return this;
      for (const name of leaving) this.advance(1).release(name);
    }
    throw new Error("Still evicting");
  }

  /** The `Preempted` reason of each victim. */
  victims() {
    return Object.fromEntries(this.having("Preempted").map((name) => [name, this.condition(name, "Preempted").reason]));
  }

  condition(name, type) {
    return this.get(name).status?.conditions?.find((one) => one.type === type);
  }

  /** The names of the Workloads for which a condition is true, sorted. */
  having(type) {
    return this.all("Workload")
      .filter(({ status }) => status?.conditions?.some((one) => one.type === type && one.status === "True"))
      .map(({ metadata }) => metadata.name)
      .sort((a, b) => a.localeCompare(b));
  }

  /** `reason: message` of a Workload's `QuotaReserved` condition. */
  why(name) {
    const { reason, message } = this.condition(name, "QuotaReserved");
    return `${reason}: ${message}`;
  }

  assignments(name) {
    return this.get(name).status.admission?.podSetAssignments;
  }

  notes(name) {
    const notes = this.plan().notes.filter(({ subject }) => subject === subjectOf(name));
    return notes.map(({ reason, message }) => `${reason}: ${message}`);
  }

  /** The totals in one of a queue's status lists, in order. */
  totals(name, list = "flavorsReservation", field = "total") {
    return this.get(name).status[list]?.flatMap(({ resources }) => resources.map((resource) => resource[field]));
  }

  /** Pending, reserving and admitted. */
  counts(name) {
    const { pendingWorkloads, reservingWorkloads, admittedWorkloads } = this.get(name).status;
    return [pendingWorkloads, reservingWorkloads, admittedWorkloads];
  }

  #claimsOn({ kind }) {
    return { Workload: this.claims, Job: this.starts }[kind] ?? new Map();
  }

  #create({ resource: { apiVersion, kind }, target, body }) {
    this.add({ ...body, apiVersion, kind, metadata: { ...body.metadata, ...target } });
  }

  #recordsOf(kind) {
    return [...this.#records.values()].filter(({ object }) => object.kind === kind);
  }

  /** Like a server-side apply, it removes only what it sent last time, and merges keyed lists with what others wrote. */
  #applyStatus({ object, applied: byManager = {} }, manager, sent) {
    const applied = byManager[manager] ?? {};
    const status = { ...object.status };
    for (const field of Object.keys({ ...applied, ...sent })) {
      const key = LIST_KEYS[field];
      const isForeign = (entry) => !applied[field]?.some((own) => own[key] === entry[key]);
      if (key) status[field] = mergeList(status[field]?.filter(isForeign), sent[field], key);
      else status[field] = field in applied ? sent[field] : mergePatch(status[field], sent[field]);
    }
    this.#store({ ...object, status }, { ...byManager, [manager]: sent });
  }

  #store(raw, applied) {
    const subject = describeObject(raw, raw.metadata);
    const old = this.#records.get(subject);
    if (raw.metadata.deletionTimestamp && !raw.metadata.finalizers?.length) return void this.#records.delete(subject);
    const desired = (object) => JSON.stringify([object.spec, object.value]);
    const generation = (old?.object.metadata.generation ?? 0) + Number(!old || desired(old.object) !== desired(raw));
    const object = asJson({ ...raw, metadata: { ...raw.metadata, generation, resourceVersion: `${++this.#version}` } });
    const { success, data } = WATCHES.get(typeOf(object)).schema.safeParse(object);
    const fact = success ? asJson(data) : old?.fact;
    this.#records.set(subject, { object, fact, readable: success, applied: applied ?? old?.applied });
  }
}

function subjectOf(name) {
  const [kind, ...key] = name.includes("/") ? name.split("/") : ["Workload", name];
  return [kind, ...(NAMESPACED.has(kind) && key.length === 1 ? [NAMESPACE] : []), ...key].join("/");
}

function mergeList(entries = [], fresh = [], key) {
  return [...entries.filter((entry) => !fresh.some((other) => other[key] === entry[key])), ...fresh];
}

function mergePatch(target, patch) {
  if (!isRecord(patch)) return patch;
  const merged = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}
