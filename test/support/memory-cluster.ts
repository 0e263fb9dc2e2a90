import { factAfter } from "#journal/fold-watch.ts";
import { isRecord, parseJson, stringifyJson } from "#util/json.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import { formatTime, parseTime } from "#util/time.ts";
import { changeOf } from "#runtime/watches/facts.ts";
import { readObjectKey, readObjectRef } from "#journal/names.ts";

export const START = "2026-01-01T00:00:00Z";
export const MAX_PASSES = 50;

export const typeOf = ({ apiVersion, kind }) => `${apiVersion} ${kind}`;
export const asJson = (value) => parseJson(stringifyJson(value));

/** A cluster and the runtime, in memory, for any engine. Objects are named as `subjectOf` reads them. */
export class MemoryCluster {
  now = parseTime(START);
  /** What open claims spend, by subject. */
  claims = new Map();
  /** The subjects whose writes are held back. */
  backingOff = new Set();
  savedProgress = new Map();
  /** The API versions that it does not serve. */
  unserved = new Set();
  #objects = new Map();
  #facts = new Map();
  #version = 0;

  constructor(engine, settings = {}) {
    this.settings = engine.settings.parse(settings);
    this.controller = engine.open(this.settings);
  }

  /** `Kind/namespace/name`. An engine's own world may take shorter names. */
  subjectOf(name) {
    return name;
  }

  /** What the server gives a new object. */
  identityFor(_object) {
    return { uid: `uid-${this.#version}`, creationTimestamp: formatTime(this.now) };
  }

  watchFor({ kind }) {
    return this.controller.watches({ isServed: this.#isServed }).find(({ resource }) => resource.kind === kind);
  }

  /** Creates the objects, or replaces those that exist. */
  add(...objects) {
    for (const object of objects.flat(Infinity)) {
      const old = this.#objects.get(describeObject(object, object.metadata));
      const identity = old?.metadata ?? this.identityFor(object);
      this.#store({ status: old?.status, ...object, metadata: { ...identity, ...object.metadata } });
    }
    return this;
  }

  get(name) {
    return this.#objects.get(this.subjectOf(name));
  }

  all(kind) {
    return [...this.#objects.values()].filter((object) => object.kind === kind);
  }

  patch(name, patch) {
    this.#store(mergePatch(this.get(name), patch));
    return this;
  }

  /** Writes conditions as another controller would. */
  setConditions(name, ...conditions) {
    const kept = this.get(name).status?.conditions?.filter((old) => conditions.every(({ type }) => type !== old.type));
    const stamped = conditions.map((fresh) => ({ message: "", ...fresh, lastTransitionTime: formatTime(this.now) }));
    return this.patch(name, { status: { conditions: [...(kept ?? []), ...stamped] } });
  }

  delete(name) {
    return this.patch(name, { metadata: { deletionTimestamp: formatTime(this.now) } });
  }

  advance(seconds) {
    this.now += seconds * 1000;
    return this;
  }

  /** `arrange` may reorder each watch's facts, or hide some. */
  plan(arrange = (facts) => facts) {
    return this.controller.decide(this.view(arrange));
  }

  view(arrange) {
    const factsOf = ({ resource }) => [...this.#facts.values()].filter(({ type }) => type === typeOf(resource));
    const claimed = ({ resource }) => [...this.claims].filter(([subject]) => subject.startsWith(`${resource.kind}/`));
    return {
      now: this.now,
      settings: this.settings,
      isServed: this.#isServed,
      all: (watch) => arrange(factsOf(watch).flatMap(({ fact }) => fact ?? [])),
      unreadable: (watch) =>
        new Map(factsOf(watch).flatMap(({ key, readable }) => (readable ? [] : [[key, readObjectKey(key)]]))),
      claims: (watch) => new Map(claimed(watch).map(([subject, spends]) => [subject.replace(/^\w+\//, ""), spends])),
      isBackingOff: (resource, name) => this.backingOff.has(describeObject(resource, name)),
      retried: () => [...this.backingOff],
      savedProgress: this.savedProgress,
    };
  }

  /** As the API shows it to the engine's reporting. */
  statusView(mode = "active") {
    return { ...this.view((facts) => facts), mode, isObserving: mode !== "active", notes: new Map() };
  }

  rows(mode?) {
    return this.controller.reporting.rows(this.statusView(mode));
  }

  row(name, mode?) {
    return this.rows(mode).find((row) => describeObject(row, row) === this.subjectOf(name));
  }

  /** `sees` confines the caller to these namespaces. */
  explain(name, { mode, sees } = {}) {
    const maySee = (namespace) => sees?.includes(namespace) ?? true;
    return this.controller.reporting.explain(this.statusView(mode), readObjectRef(this.subjectOf(name)), maySee);
  }

  /** Opens the claims among the writes, and sends nothing. */
  claim(writes = this.plan().writes) {
    for (const { resource, target, spends } of writes) {
      if (spends) this.claims.set(describeObject(resource, target), asJson(spends));
    }
    return this;
  }

  /** As the API server would, it refuses a write to a version that is no longer the latest. */
  send({ verb, resource: { apiVersion, kind }, target, body, manager, anyVersion }) {
    const subject = describeObject({ kind }, target);
    const version = this.#objects.get(subject)?.metadata.resourceVersion;
    if (version !== target.resourceVersion && !(anyVersion && version))
      return { ok: false, status: 409, message: `${subject} has changed` };
    if (verb === "create") this.add(mergePatch({ apiVersion, kind, metadata: target }, asJson(body)));
    else if (verb === "delete") this.delete(subject);
    else if (verb === "apply") this.apply(subject, asJson(body), manager);
    else this.patch(subject, asJson(body));
    return { ok: true, value: this.get(subject) };
  }

  /** A merge, unless a world keeps track of field managers. */
  apply(subject, body, _manager) {
    return this.patch(subject, body);
  }

  carryOut(writes = this.plan().writes) {
    for (const { ok, message } of writes.map((write) => this.send(write))) if (!ok) throw new Error(message);
    return this;
  }

  /** Carries out writes until there are none. It runs no task. */
  settle() {
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const { writes } = this.plan();
      if (writes.length === 0) return this;
      this.carryOut(writes);
    }
    throw new Error(`Still writing: ${JSON.stringify(this.plan().writes.map(({ reason }) => reason))}`);
  }

  /** Runs each task once. `overrides` replaces parts of its `io`. */
  async runTasks(tasks = this.plan().tasks, overrides = {}) {
    for (const { key, run } of tasks) {
      const result = await run({ ...this.#ioFor(key), ...overrides });
      if (Object.keys(result).length > 0) this.savedProgress.set(key, asJson(result));
      else this.savedProgress.delete(key);
    }
    return this;
  }

  condition(name, type) {
    return this.get(name).status?.conditions?.find((one) => one.type === type);
  }

  notes(name) {
    const notes = this.plan().notes.filter(({ subject }) => subject === this.subjectOf(name));
    return notes.map(({ reason, message }) => `${reason}: ${message}`);
  }

  #isServed = ({ resource }) => !this.unserved.has(resource.apiVersion);

  #ioFor(key) {
    return {
      now: () => this.now,
      get: async (resource, name) => {
        const value = this.#objects.get(describeObject(resource, name));
        return value ? { ok: true, value } : { ok: false, status: 404, message: "404 Not Found" };
      },
      list: async ({ kind }, { namespace, selector }) => {
        const [label, value] = selector.split("=");
        const isListed = ({ metadata }) => metadata.namespace === namespace && metadata.labels?.[label] === value;
        return { ok: true, value: this.all(kind).filter(isListed) };
      },
      write: async (write) => this.send(write),
      saveProgress: async (progress) =>
        void this.savedProgress.set(key, { ...this.savedProgress.get(key), progress: asJson(progress) }),
    };
  }

  #store(raw) {
    const subject = describeObject(raw, raw.metadata);
    const old = this.#objects.get(subject);
    if (raw.metadata.deletionTimestamp && !raw.metadata.finalizers?.length) {
      for (const records of [this.#objects, this.#facts, this.claims]) records.delete(subject);
      return;
    }
    const isEdit = !old || JSON.stringify([old.spec, old.value]) !== JSON.stringify([raw.spec, raw.value]);
    const generation = (old?.metadata.generation ?? 0) + Number(isEdit);
    const object = asJson({ ...raw, metadata: { ...raw.metadata, generation, resourceVersion: `${++this.#version}` } });
    const change = changeOf("", this.watchFor(object).schema, object);
    const fact = factAfter(change, this.#facts.get(subject)?.fact);
    this.#objects.set(subject, object);
    this.#facts.set(subject, {
      type: typeOf(object),
      key: objectKey(object.metadata),
      fact,
      readable: !change.problem,
    });
    if (change.fact) this.claims.delete(subject);
  }
}

export function mergePatch(target, patch) {
  if (!isRecord(patch)) return patch;
  const merged = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}
