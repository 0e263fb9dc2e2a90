import * as z from "zod";
import { type Io, MAYBE_WANTED, type Note, type Served, WANTED, type Write } from "#contract/engine.ts";
import { describeObject, Metadata, type ObjectName, type Resource } from "#kube/object.ts";
import { isNotFound, parseAnswer, parseFound, valueOf } from "#toolkit/answers.ts";
import { findKeptContent } from "#toolkit/kept-contents.ts";
import { OtherControllers } from "#toolkit/other-controllers.ts";
import { inParallel } from "#toolkit/tasks.ts";
import { MANAGER } from "./names.ts";

/** Stands for a write while the scope only observes. */
export class HeldBack extends Error {
  readonly note: Note;

  constructor({ resource, target, reason }: Write, isApproximate: boolean) {
    super(reason);
    this.note = withheldNote(describeObject(resource, target), reason, isApproximate);
  }
}

export function withheldNote(subject: string, message: string, isApproximate: boolean): Note {
  return { subject, reason: isApproximate ? MAYBE_WANTED : WANTED, message };
}

/** One visit's way to the clusters. A refusal throws, so it abandons the visit unless a manifest's turn catches it. */
export class Client {
  readonly isObserving: boolean;
  /** The writes that `unlessWithheld` has passed over. */
  readonly withheld: Note[] = [];
  readonly otherControllers: OtherControllers;
  hasSentCreation = false;
  readonly #io: Io;
  readonly #written = new Map<string, string>();
  readonly #newNamespaces = new Set<string | undefined>();
  /** The objects for which a dry run was forbidden. */
  readonly #untried = new Set<string>();

  constructor(io: Io, isObserving = false) {
    this.#io = io;
    this.otherControllers = new OtherControllers(io);
    this.isObserving = isObserving;
  }

  get isApproximate(): boolean {
    return this.#untried.size > 0;
  }

  /** Undefined where the step came to a write that was held back. */
  async unlessWithheld<T>(step: Promise<T>): Promise<T | undefined> {
    try {
      return await step;
    } catch (error) {
      if (!(error instanceof HeldBack)) throw error;
      this.withheld.push(error.note);
      return undefined;
    }
  }

  now(): number {
    return this.#io.now();
  }

  async discover(kind: Parameters<Io["discover"]>[0]): Promise<Served | undefined> {
    if (!fitInPath(kind.group, kind.version)) return undefined;
    return valueOf(await this.#io.discover(kind), `Cannot tell whether the member serves ${kind.kind}`);
  }

  async get<T>(schema: z.ZodType<T>, resource: Resource, name: ObjectName): Promise<T | undefined> {
    if (!fitInPath(name.namespace, name.name)) return undefined;
    return parseFound(schema, await this.#io.get(resource, name), `Cannot read ${describeObject(resource, name)}`);
  }

  async listMetadata(resource: Resource, namespace: string | undefined): Promise<{ metadata: Metadata }[]> {
    const answer = await this.#io.list(resource, { namespace, metadataOnly: true });
    return parseAnswer(z.array(z.object({ metadata: Metadata })), answer, `Cannot list ${resource.plural}`);
  }

  findKeptContent(container: Resource, name: string): Promise<string | undefined> {
    return findKeptContent(this.#io, container, name);
  }

  /** Kubernetes authorises a dry run as a write, so an observer may be refused one. The answer is then undefined. */
  async dryRun<T>(schema: z.ZodType<T>, write: Write): Promise<T | undefined> {
    const answer = await this.#io.dryRun({ ...write, manager: MANAGER });
    if (answer.ok || answer.status !== 403 || !this.isObserving) return parseAnswer(schema, answer, actionOf(write));
    this.#untried.add(addressOf(write.resource, write.target));
    return undefined;
  }

  async write<T extends { metadata: Metadata }>(schema: z.ZodType<T>, write: Write & { spends?: never }): Promise<T> {
    this.#holdBackIfObserving(write);
    this.hasSentCreation ||= write.verb === "create";
    const object = parseAnswer(schema, await this.#io.write({ ...write, manager: MANAGER }), actionOf(write));
    this.#written.set(addressOf(write.resource, write.target), object.metadata.resourceVersion);
    const { apiVersion, plural } = write.resource;
    if (write.verb === "create" && apiVersion === "v1" && plural === "namespaces")
      this.#newNamespaces.add(write.target.name);
    return object;
  }

  async delete(deletion: Omit<Extract<Write, { verb: "delete" }>, "verb">): Promise<void> {
    const write = { ...deletion, verb: "delete" } as const;
    this.#holdBackIfObserving(write);
    const answer = await this.#io.write(write);
    if (!isNotFound(answer)) valueOf(answer, actionOf(write));
  }

  /** The version that this visit's last write to the object gave it. */
  writtenVersion(resource: Resource, name: ObjectName): string | undefined {
    return this.#written.get(addressOf(resource, name));
  }

  isInNewNamespace({ namespace }: ObjectName): boolean {
    return this.#newNamespaces.has(namespace);
  }

  inParallel<T>(items: readonly T[], handle: (item: T) => Promise<void>): Promise<boolean> {
    return inParallel(this.#io, items, handle);
  }

  #holdBackIfObserving(write: Write): void {
    if (this.isObserving) throw new HeldBack(write, this.#untried.has(addressOf(write.resource, write.target)));
  }
}

/** Nothing has such a name. The API server decodes a path before it routes it, so escaping would not keep one in place. */
export function fitInPath(...segments: (string | undefined)[]): boolean {
  return segments.every((segment = "") => !/^\.\.?$|[/%]/.test(segment));
}

function actionOf({ verb, resource, target }: Write): string {
  return `Cannot ${verb === "create" || verb === "delete" ? verb : "patch"} ${describeObject(resource, target)}`;
}

function addressOf(resource: Resource, name: ObjectName): string {
  return `${resource.on} ${resource.apiVersion} ${describeObject(resource, name)}`;
}
