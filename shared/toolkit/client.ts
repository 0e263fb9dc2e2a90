import * as z from "zod";
import type { ClusterIo, Delete, Io, Note, Served, Write } from "#contract/engine.ts";
import { valueAt } from "#kube/field-paths.ts";
import { describeObject, type ObjectName, type Resource } from "#kube/object.ts";
import { isNotFound, parseAnswer, valueOf, wasRefusedWith } from "./answers.ts";
import { findKeptContent } from "./dependents.ts";
import { WithheldWrite } from "./observe.ts";
import { OtherControllers } from "./other-controllers.ts";

const CONCURRENCY = 8;

/** How an error begins, for each kind of request. Users see these words, and each engine has its own. */
export interface Wording {
  discover: (kind: string) => string;
  get: (subject: string) => string;
  list: (what: string) => string;
  write: (write: Write) => string;
}

const DEFAULT_WORDING: Wording = {
  discover: (kind) => `cannot tell whether ${kind} is served`,
  get: (subject) => `cannot read ${subject}`,
  list: (what) => `cannot list ${what}`,
  write: ({ resource, target }) => `A write to ${describeObject(resource, target)} was refused`,
};

interface ClientOptions {
  wording?: Partial<Wording>;
  /** The field manager of every write but a deletion. Without it, each write names its own. */
  manager?: string;
  /** Makes every write throw a `WithheldWrite`. */
  isObserving?: boolean;
}

type ClientIo = ClusterIo & Pick<Io, "now" | "isTimeShort">;

/** One run of a task talks to one cluster through this. Answers are parsed, and a refusal throws a `Failure`. */
export class TaskClient {
  readonly isObserving: boolean;
  /** The writes that `unlessWithheld` has skipped. */
  readonly withheld: Note[] = [];
  readonly otherControllers: OtherControllers;
  /** True also where the answer was lost, so that the object may exist. */
  hasSentCreation = false;
  readonly #io: ClientIo;
  readonly #wording: Wording;
  readonly #manager: { manager?: string };
  readonly #writtenVersions = new Map<string, string>();
  readonly #newNamespaces = new Set<string | undefined>();
  /** The objects for which a dry run was forbidden. */
  readonly #untried = new Set<string>();

  constructor(io: ClientIo, { wording, manager, isObserving = false }: ClientOptions = {}) {
    this.#io = io;
    this.#wording = { ...DEFAULT_WORDING, ...wording };
    this.#manager = manager === undefined ? {} : { manager };
    this.isObserving = isObserving;
    this.otherControllers = new OtherControllers(io);
  }

  now(): number {
    return this.#io.now();
  }

  /** Handles a few items at a time. Returns false if time ran short before all were started. */
  async inParallel<T>(items: readonly T[], handle: (item: T) => Promise<void>): Promise<boolean> {
    const waiting = items.values();
    let isFinished = true;
    const worker = async () => {
      for (const item of waiting) {
        if (this.#io.isTimeShort()) isFinished = false;
        else await handle(item);
      }
    };
    // Nothing may still be under way when the task ends, or its writes would go unrecorded.
    const ends = await Promise.allSettled(Array.from({ length: CONCURRENCY }, worker));
    for (const end of ends) if (end.status === "rejected") throw end.reason;
    return isFinished;
  }

  async discover(kind: Parameters<Io["discover"]>[0]): Promise<Served | undefined> {
    if (!fitInPath(kind.group, kind.version)) return undefined;
    return valueOf(await this.#io.discover(kind), this.#wording.discover(kind.kind));
  }

  async discoverAll(): Promise<readonly Served[]> {
    return valueOf(await this.#io.discoverAll(), "is unreachable");
  }

  /** Undefined where the object does not exist. */
  async get<T>(schema: z.ZodType<T>, resource: Resource, name: ObjectName): Promise<T | undefined> {
    if (!fitInPath(name.namespace, name.name)) return undefined;
    const answer = await this.#io.get(resource, name);
    return isNotFound(answer)
      ? undefined
      : parseAnswer(schema, answer, this.#wording.get(describeObject(resource, name)));
  }

  /** The items of a list do not say what they are, so this adds it. `what` names them in an error. */
  async list<T extends object>(
    schema: z.ZodType<T>,
    resource: Resource,
    where: Parameters<Io["list"]>[1],
    what = resource.plural,
  ) {
    const { apiVersion, kind } = resource;
    const items = parseAnswer(z.array(schema), await this.#io.list(resource, where), this.#wording.list(what));
    return items.map((item): T => ({ ...item, apiVersion, kind }));
  }

  findKeptContent(container: Resource, name: string): Promise<string | undefined> {
    return findKeptContent(this.#io, container, name);
  }

  async dryRun<T>(schema: z.ZodType<T>, write: Write): Promise<T> {
    return parseAnswer(schema, await this.#io.dryRun({ ...write, ...this.#manager }), this.#wording.write(write));
  }

  /** Kubernetes authorises a dry run as a write, so an observer may be refused one. The answer is then undefined. */
  async dryRunIfAllowed<T>(schema: z.ZodType<T>, write: Write): Promise<T | undefined> {
    try {
      return await this.dryRun(schema, write);
    } catch (error) {
      if (!this.isObserving || !wasRefusedWith(403, error)) throw error;
      this.#untried.add(addressOf(write.resource, write.target));
      return undefined;
    }
  }

  /** Whether a comparison has had to do without its dry run. */
  get isApproximate(): boolean {
    return this.#untried.size > 0;
  }

  async write<T>(schema: z.ZodType<T>, write: Write & { spends?: never }): Promise<T> {
    const { verb, resource, target } = write;
    this.#withholdIfObserving(write);
    this.hasSentCreation ||= verb === "create";
    const answer = await this.#io.write({ ...write, ...this.#manager });
    const object = parseAnswer(schema, answer, this.#wording.write(write));
    const version = valueAt(object, "metadata", "resourceVersion");
    if (typeof version === "string") this.#writtenVersions.set(addressOf(resource, target), version);
    if (verb === "create" && resource.apiVersion === "v1" && resource.plural === "namespaces")
      this.#newNamespaces.add(target.name);
    return object;
  }

  /** An object that is gone already counts as deleted. */
  async delete(deletion: Omit<Delete, "verb">): Promise<void> {
    const write = { ...deletion, verb: "delete" } as const;
    this.#withholdIfObserving(write);
    const answer = await this.#io.write(write);
    if (!isNotFound(answer)) valueOf(answer, this.#wording.write(write));
  }

  /** Lets an observer go on after a step that came to a write. The result is then undefined. */
  async unlessWithheld<T>(step: Promise<T>): Promise<T | undefined> {
    try {
      return await step;
    } catch (error) {
      if (!(error instanceof WithheldWrite)) throw error;
      this.withheld.push(error.note);
      return undefined;
    }
  }

  /** The version that this client's last write gave the object. */
  writtenVersion(resource: Resource, name: ObjectName): string | undefined {
    return this.#writtenVersions.get(addressOf(resource, name));
  }

  /** Whether this client created the object's namespace. */
  isInNewNamespace({ namespace }: ObjectName): boolean {
    return this.#newNamespaces.has(namespace);
  }

  #withholdIfObserving(write: Write): void {
    if (this.isObserving) throw new WithheldWrite(write, this.#untried.has(addressOf(write.resource, write.target)));
  }
}

/**
 * False for a name that no object can have. The API server decodes a path before it routes it, so even escaped, such a
 * name would lead somewhere else.
 */
export function fitInPath(...segments: (string | undefined)[]): boolean {
  return segments.every((segment = "") => !/^\.\.?$|[/%]/.test(segment));
}

function addressOf(resource: Resource, name: ObjectName): string {
  return `${resource.on} ${resource.apiVersion} ${describeObject(resource, name)}`;
}
