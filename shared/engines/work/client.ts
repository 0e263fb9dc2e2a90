import type * as z from "zod";
import type { Answer, Io, Note, Refusal, Served, Write } from "#engine";
import { describeIssue } from "#kube/errors.ts";
import { describeObject, type Metadata, type ObjectName, type Resource } from "#kube/object.ts";
import { MANAGER, MAYBE_WANTED } from "./names.ts";

const PARALLEL_REQUESTS = 8;

/** Its `message` is safe to journal. Its `explanation` has the server's own words, and is only for a Work's status. */
export class Refused extends Error {
  readonly refusal: Refusal;
  readonly explanation: string;

  constructor(action: string, refusal: Refusal) {
    super(`${action}: ${refusal.message}`);
    this.refusal = refusal;
    this.explanation = `${action}: ${refusal.verbatim?.message ?? refusal.message}`;
  }
}

/** Stands for a write while the scope only observes. */
export class HeldBack extends Error {
  readonly note: Note;

  constructor({ resource, target, reason }: Write, isApproximate: boolean) {
    super(reason);
    this.note = wishFor(describeObject(resource, target), reason, isApproximate);
  }
}

export function wishFor(subject: string, message: string, isApproximate: boolean): Note {
  return { subject, reason: isApproximate ? MAYBE_WANTED : "Wanted", message };
}

/** One visit's way to the clusters. A refusal throws, so it abandons the visit unless a manifest's turn catches it. */
export class Client {
  readonly isObserving: boolean;
  /** The writes that `orWish` has passed over. */
  readonly wishes: Note[] = [];
  readonly #io: Io;
  readonly #written = new Map<string, string>();
  /** The objects for which a dry run was forbidden. */
  readonly #untried = new Set<string>();

  constructor(io: Io, isObserving = false) {
    this.#io = io;
    this.isObserving = isObserving;
  }

  get isApproximate(): boolean {
    return this.#untried.size > 0;
  }

  /** Undefined where the step came to a write that was held back. */
  async orWish<T>(step: Promise<T>): Promise<T | undefined> {
    try {
      return await step;
    } catch (error) {
      if (!(error instanceof HeldBack)) throw error;
      this.wishes.push(error.note);
      return undefined;
    }
  }

  now(): number {
    return this.#io.now();
  }

  async discover(kind: Parameters<Io["discover"]>[0]): Promise<Served | undefined> {
    if (!fitInPath(kind.group, kind.version)) return undefined;
    const answer = await this.#io.discover(kind);
    if (!answer.ok) throw new Refused(`Cannot tell whether the member serves ${kind.kind}`, answer);
    return answer.value;
  }

  async get<T>(schema: z.ZodType<T>, resource: Resource, name: ObjectName): Promise<T | undefined> {
    if (!fitInPath(name.namespace, name.name)) return undefined;
    const answer = await this.#io.get(resource, name);
    if (!answer.ok && answer.status === 404) return undefined;
    return unwrap(schema, answer, `Cannot read ${describeObject(resource, name)}`);
  }

  /** Kubernetes authorises a dry run as a write, so an observer may be refused one. The answer is then undefined. */
  async dryRun<T>(schema: z.ZodType<T>, write: Write): Promise<T | undefined> {
    const answer = await this.#io.dryRun({ ...write, manager: MANAGER });
    if (answer.ok || answer.status !== 403 || !this.isObserving) return unwrap(schema, answer, actionOf(write));
    this.#untried.add(addressOf(write.resource, write.target));
    return undefined;
  }

  async write<T extends { metadata: Metadata }>(schema: z.ZodType<T>, write: Write & { spends?: never }): Promise<T> {
    this.#holdBackIfObserving(write);
    const object = unwrap(schema, await this.#io.write({ ...write, manager: MANAGER }), actionOf(write));
    this.#written.set(addressOf(write.resource, write.target), object.metadata.resourceVersion);
    return object;
  }

  async delete(deletion: Omit<Extract<Write, { verb: "delete" }>, "verb">): Promise<void> {
    const write = { ...deletion, verb: "delete" } as const;
    this.#holdBackIfObserving(write);
    const answer = await this.#io.write(write);
    if (!answer.ok && answer.status !== 404) throw new Refused(actionOf(write), answer);
  }

  /** The version that this visit's last write to the object gave it. */
  writtenVersion(resource: Resource, name: ObjectName): string | undefined {
    return this.#written.get(addressOf(resource, name));
  }

  /** A few items at a time. Answers false where time ran short before each had its turn. */
  async inParallel<T>(items: readonly T[], handle: (item: T) => Promise<void>): Promise<boolean> {
    const waiting = items.toReversed();
    const worker = async () => {
      while (!this.#io.isTimeShort()) {
        const item = waiting.pop();
        if (item === undefined) return;
        await handle(item);
      }
    };
    // Nothing may still be under way when the visit ends, or its writes would go unrecorded.
    const workers = await Promise.allSettled(Array.from({ length: PARALLEL_REQUESTS }, worker));
    for (const result of workers) if (result.status === "rejected") throw result.reason;
    return waiting.length === 0;
  }

  #holdBackIfObserving(write: Write): void {
    if (this.isObserving) throw new HeldBack(write, this.#untried.has(addressOf(write.resource, write.target)));
  }
}

/** Nothing has such a name. The API server decodes a path before it routes it, so escaping would not keep one in place. */
export function fitInPath(...segments: (string | undefined)[]): boolean {
  return segments.every((segment = "") => !/^\.\.?$|[/%]/.test(segment));
}

function unwrap<T>(schema: z.ZodType<T>, answer: Answer, action: string): T {
  if (!answer.ok) throw new Refused(action, answer);
  const { data, error } = schema.safeParse(answer.value);
  if (error)
    throw new Refused(action, { ok: false, status: 0, message: `unreadable answer (${describeIssue(error)})` });
  return data;
}

function actionOf({ verb, resource, target }: Write): string {
  return `Cannot ${verb === "create" || verb === "delete" ? verb : "patch"} ${describeObject(resource, target)}`;
}

function addressOf(resource: Resource, name: ObjectName): string {
  return `${resource.on} ${resource.apiVersion} ${describeObject(resource, name)}`;
}
