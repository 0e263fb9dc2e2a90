import pLimit from "p-limit";
import { type Answer, type Task, taskSubject, type View, type Watch, type Write } from "#contract/engine.ts";
import { HttpError } from "#http/errors.ts";
import type { PreviewedEffect } from "#contract/preview.ts";
import { factAfter } from "#journal/fold-watch.ts";
import { noteKey, type Snapshot } from "#journal/snapshot.ts";
import { messageOf } from "#util/errors.ts";
import { digest } from "#util/json.ts";
import { describeObject, describeRef, objectKey, type ObjectName, type ObjectRef } from "#kube/object.ts";
import { matchesQuery } from "#kube/selectors.ts";
import { changeOf } from "#runtime/watches/facts.ts";
import { writeHash } from "#runtime/writes/requests.ts";
import { clusterOf, controllerOf, type Scope } from "#runtime/scopes.ts";
import { nextTaskAt, taskHash } from "#runtime/tasks/tasks.ts";
import { storedResult } from "#runtime/tasks/progress.ts";
import { factsOf, objectsOf, viewOf } from "#runtime/reconcile/view.ts";
import { watchId } from "#runtime/watches/watches.ts";
import { earliest } from "#toolkit/timing.ts";
import { Fault } from "#api/reading/reader.ts";
import { readObjectRef, readTaskKey } from "#journal/names.ts";
import { type Address, addressOf, DEFINITIONS, describeAddress, isWatching, NAMESPACES } from "./address.ts";
import { copyOf, type Start } from "./fleet.ts";
import type { Whole } from "./live-cluster.ts";
import { Repeats } from "./repeats.ts";
import type { Effect } from "./schema.ts";
import { ioFor } from "./task-io.ts";
import type { World, Written } from "./world.ts";

const CONCURRENCY = 16;
const CONTAINER_KINDS = new Set([NAMESPACES.kind, DEFINITIONS.kind]);

/** An effect, before the plan has numbered its steps. */
export type TimedEffect = Omit<Effect, "step"> & { round: number; rank: number };

/** One scope in one run: its real engine, deciding on a copy of its snapshot. */
export class ScopeSimulation {
  readonly world: World;
  readonly start: Start;
  readonly scope: Scope;
  readonly snapshot: Snapshot;
  /** By what makes two of them the same, in whichever run. */
  readonly effects = new Map<string, TimedEffect>();
  readonly assumptions = new Set<string>();
  /** The objects that were compared without a dry run, by `describeAddress`. */
  readonly approximate = new Set<string>();
  watches: Watch[];
  isQuiet = false;
  /** Set once it has failed, after which it takes no further part. */
  fault: Fault | undefined;
  /** Something was withheld from it, so a failure may be the plan's own. */
  isHindered = false;
  /** How far its clock was put forward, and the timer that it stopped short of. */
  skippedMs = 0;
  wakeAt: number | undefined;
  readonly #repeats = new Repeats();
  readonly #refused = new Set<string>();
  readonly #affected = new Set<string>();

  constructor(world: World, start: Start) {
    this.world = world;
    this.start = start;
    this.scope = start.scope;
    this.snapshot = copyOf(start.snapshot);
    this.watches = start.watches;
  }

  get now(): number {
    return this.world.now + this.skippedMs;
  }

  get view(): View {
    const isBackingOff: View["isBackingOff"] = (resource, name) => this.#refused.has(describeObject(resource, name));
    const view = viewOf(this.snapshot, this.scope, {
      now: this.now,
      settings: controllerOf(this.scope).settings,
      isBackingOff,
      isObserving: false,
    });
    return { ...view, retried: () => [...this.#refused] };
  }

  /** As if the event had arrived. */
  see(watch: Watch, name: ObjectName, object: Whole | undefined, deletedAt: string): void {
    const id = watchId(watch);
    const state = this.snapshot.watches.get(id) ?? { objects: new Map() };
    this.snapshot.watches.set(id, state);
    const isSelected = object && matchesQuery(watch.selector, object.metadata.labels);
    const { fact, problem, version = deletedAt } = isSelected ? changeOf(id, watch.schema, object) : {};
    const kept = factAfter({ fact, problem }, objectsOf(this.snapshot, watch).get(objectKey(name))?.fact);
    state.objects.set(objectKey(name), { version, seq: 0, fact: kept, problem });
    this.isQuiet = false;
  }

  async step(): Promise<void> {
    const result = await this.world.fleet.reader.attempt(this.scope, () => this.#pass());
    if (result instanceof Fault) this.fault = result;
  }

  /** Where the engine has nothing to do, the others answer; where they have nothing either, time passes. */
  async #pass(): Promise<void> {
    const controller = controllerOf(this.scope);
    this.isQuiet = true;
    this.watches = controller.watches(factsOf(this.snapshot, this.scope));
    const { writes, tasks, notes, wakeAt } = controller.decide(this.view);
    this.snapshot.notes = new Map(notes.map((note) => [noteKey(note), { ...note, since: this.now }]));

    const hasWritten = await this.#sendAll(writes, (write) => this.write(write));
    const due = tasks.filter((task) => this.#repeats.allows(taskSubject(task), this.#hashOf(task)));
    await pLimit(CONCURRENCY).map(due, (task) => this.#run(task));
    if (hasWritten || due.length > 0 || (await this.#letOthersAnswer()) || this.#wait(wakeAt)) this.isQuiet = false;
  }

  /** One of the engine's own. */
  async write(write: Write): Promise<Answer<Written>> {
    const { engine } = this.scope;
    const address = this.addressOf(write);
    const watch = this.watches.find((candidate) => isWatching(this.scope, candidate, address));
    const before = watch && objectsOf(this.snapshot, watch).get(objectKey(address))?.fact;
    const answer = await this.world.write(address.cluster, write, engine);
    if (!answer.ok || !answer.value.hasChanged) return this.noticed(answer, address);

    const isEdited = this.world.edited.has(describeAddress(address));
    const foreseen = controllerOf(this.scope).preview?.effectOf(write, { view: this.view, before, isEdited });
    if (foreseen) this.#record(foreseen, address);
    return answer;
  }

  addressOf(write: Write): Address {
    return addressOf(clusterOf(this.scope, write.resource), write);
  }

  /** Passes the answer on. A read that the real cluster refused leaves a blind spot in the plan. */
  noticed<T>(answer: Answer<T>, { cluster, resource }: Pick<Address, "cluster" | "resource">): Answer<T> {
    if (!answer.ok && ![404, 409, 422].includes(answer.status)) {
      const cause = answer.status === 403 ? "its credentials may not" : answer.message;
      this.hinder(`The plan cannot read ${resource.plural} in cluster ${cluster} (${cause}).`);
    }
    return answer;
  }

  hinder(blindSpot: string): void {
    this.isHindered = true;
    this.world.blindSpots.add(blindSpot);
  }

  /** Answers whether any was worth sending. Their targets are read side by side, and then written in order. */
  async #sendAll(writes: readonly Write[], send: (write: Write) => Promise<Answer<Written>>): Promise<boolean> {
    const due = writes
      .map((write) => ({ write, subject: describeObject(write.resource, write.target), hash: writeHash(write) }))
      .filter(({ subject, hash }) => this.#repeats.allows(subject, hash));
    const read = async (address: Address) =>
      (await this.world.cluster(address.cluster)).find(address.resource, address);
    await Promise.all(due.map(({ write }) => read(this.addressOf(write))));
    for (const { write, subject, hash } of due) {
      if (this.world.isTimeShort()) break;
      const answer = await send(write);
      if (answer.ok && !answer.value.hasChanged) this.#repeats.giveUp(subject, hash);
      else if (this.#repeats.count(subject, hash) && !answer.ok) {
        this.#refused.add(subject);
        this.#fail(readObjectRef(subject), `${write.reason}, but ${answer.message}`);
      }
    }
    return due.length > 0;
  }

  #letOthersAnswer(): Promise<boolean> {
    const answers = controllerOf(this.scope).preview?.answers?.(this.view, this.#affected) ?? [];
    return this.#sendAll(answers, async (write) => {
      const address = this.addressOf(write);
      this.assumptions.add(write.reason);
      return this.noticed(await this.world.write(address.cluster, write, this.scope.engine), address);
    });
  }

  async #run(task: Task): Promise<void> {
    if (this.world.isTimeShort()) return;
    const { io, hasAskedForSecret } = ioFor(this, task);
    let failure: string | undefined;
    try {
      const { memo, wakeAt, notes } = storedResult(await task.run(io));
      if (hasAskedForSecret()) return this.#repeats.giveUp(taskSubject(task), this.#hashOf(task));
      if (memo === undefined && wakeAt === undefined && !notes?.length) this.snapshot.tasks.delete(task.key);
      else this.snapshot.tasks.set(task.key, { memo, wakeAt, notes });
    } catch (error) {
      failure = messageOf(error);
      // The plan could not reach a cluster, which is no failure of the task.
      if (error instanceof HttpError) this.hinder(failure);
    }
    const isLast = this.#repeats.count(taskSubject(task), this.#hashOf(task));
    if (isLast && failure !== undefined) this.#fail(readObjectRef(readTaskKey(task.key)), failure);
  }

  #hashOf(task: Task): string {
    return taskHash(task, this.snapshot.tasks.get(task.key));
  }

  /** Answers whether it put the clock forward. */
  #wait(planned = 0): boolean {
    const { now } = this;
    const next = earliest([planned > now ? planned : undefined, nextTaskAt(this.snapshot, now)]);
    this.wakeAt = next;
    if (next === undefined || next - this.world.now > (controllerOf(this.scope).preview?.horizonMs ?? 0)) return false;
    this.skippedMs += next - now;
    return true;
  }

  #fail(subject: ObjectRef, reason: string): void {
    const { cluster } = this.scope;
    if (!this.isHindered) this.#keep({ type: "fail", reason }, { ...subject, cluster });
  }

  #record(foreseen: PreviewedEffect, address: Address): void {
    const { cluster, resource, namespace, name } = address;
    const subject = foreseen.subject ?? { kind: resource.kind, namespace, name };
    this.#affected.add(describeRef(subject));
    const approximate = this.approximate.has(describeAddress(address)) || undefined;
    const takesMore = foreseen.type === "delete" && CONTAINER_KINDS.has(subject.kind);
    const reason = takesMore ? `${foreseen.reason}. All of its objects go with it` : foreseen.reason;
    this.#keep({ ...foreseen, reason }, { ...subject, cluster, approximate });
  }

  #keep(
    { type, reason, basis, rank = 0 }: PreviewedEffect,
    about: ObjectRef & Pick<Effect, "cluster" | "approximate">,
  ): void {
    const key = digest([type, about.cluster, describeRef(about), basis]);
    if (this.effects.has(key)) return;
    this.effects.set(key, { type, ...about, engine: this.scope.engine.name, reason, round: this.world.round, rank });
  }
}
