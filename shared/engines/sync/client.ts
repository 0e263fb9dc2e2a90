import * as z from "zod";
import type { Answer, ClusterIo, Refusal, Served, Write } from "#engine";
import { describeIssue } from "#kube/errors.ts";
import { describeObject, type ObjectName, type Resource } from "#kube/object.ts";
import { Live } from "./objects.ts";

/** What kubectl is called when it applies, so that an object keeps one manager across a hand-over. */
const MANAGER = "kubectl-client-side-apply";
const LiveList = z.array(Live);

/** Something that stops one object or one namespace. Its message is safe to show and to journal. */
export class Failure extends Error {}

export class Refused extends Failure {
  readonly refusal: Refusal;

  constructor(action: string, refusal: Refusal) {
    super(`${action}: ${refusal.message}`);
    this.refusal = refusal;
  }
}

export function wasRefusedWith(status: number, error: unknown): error is Refused {
  return error instanceof Refused && error.refusal.status === status;
}

type Unspent = Write & { spends?: never };

/** One cluster, where a refusal throws. */
export class Client {
  readonly #io: ClusterIo;

  constructor(io: ClusterIo) {
    this.#io = io;
  }

  async served(): Promise<readonly Served[]> {
    return valueOf(await this.#io.discoverAll(), "is unreachable");
  }

  async discover({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): Promise<Served | undefined> {
    const [, group = "", version] = /^(?:([a-z0-9][\w.-]*)\/)?(\w+)$/.exec(apiVersion) ?? [];
    if (version === undefined) return undefined;
    return valueOf(await this.#io.discover({ group, version, kind }), `cannot tell whether ${kind} is served`);
  }

  async get(resource: Resource, name: ObjectName): Promise<Live | undefined> {
    const answer = await this.#io.get(resource, name);
    if (!answer.ok && answer.status === 404) return undefined;
    return parsed(Live, answer, `cannot read ${describeObject(resource, name)}`);
  }

  /** The items of a list do not say what they are, so this adds it. */
  async list(resource: Resource, where: Parameters<ClusterIo["list"]>[1]): Promise<Live[]> {
    const { apiVersion, kind, plural } = resource;
    const items = parsed(LiveList, await this.#io.list(resource, where), `cannot list ${plural}`);
    return items.map((item) => ({ ...item, apiVersion, kind }));
  }

  async dryRun(write: Write): Promise<Live> {
    return parsed(Live, await this.#io.dryRun({ ...write, manager: MANAGER }), actionOf(write));
  }

  async write(write: Unspent): Promise<Live> {
    return parsed(Live, await this.#io.write({ ...write, manager: MANAGER }), actionOf(write));
  }

  async delete(deletion: Omit<Extract<Write, { verb: "delete" }>, "verb">): Promise<void> {
    const write = { ...deletion, verb: "delete" } as const;
    const answer = await this.#io.write(write);
    if (!answer.ok && answer.status !== 404) throw new Refused(actionOf(write), answer);
  }
}

function valueOf<T>(answer: Answer<T>, action: string): T {
  if (!answer.ok) throw new Refused(action, answer);
  return answer.value;
}

function parsed<T>(schema: z.ZodType<T>, answer: Answer, action: string): T {
  const { data, error } = schema.safeParse(valueOf(answer, action));
  if (error) throw new Failure(`${action}: unreadable answer (${describeIssue(error)})`);
  return data;
}

function actionOf({ verb, resource, target }: Write): string {
  return `error ${verb === "delete" ? "deleting" : "applying"} ${resource.kind} ${target.name}`;
}
