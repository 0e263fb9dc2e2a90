import * as z from "zod";
import type { ClusterIo, Create, Served, Write } from "#contract/engine.ts";
import { describeObject, type ObjectName, type Resource } from "#kube/object.ts";
import { isNotFound, parseAnswer, parseFound, valueOf } from "#toolkit/answers.ts";
import { findKeptContent } from "#toolkit/kept-contents.ts";
import { OtherControllers } from "#toolkit/other-controllers.ts";
import { Live } from "./objects.ts";

/** What kubectl is called when it applies, so that an object keeps one manager across a hand-over. */
const MANAGER = "kubectl-client-side-apply";
const LiveList = z.array(Live);

type Unspent = Write & { spends?: never };

/** One cluster, where a refusal throws. */
export class Client {
  readonly otherControllers: OtherControllers;
  readonly #io: ClusterIo;

  constructor(io: ClusterIo) {
    this.#io = io;
    this.otherControllers = new OtherControllers(io);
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
    return parseFound(Live, await this.#io.get(resource, name), `cannot read ${describeObject(resource, name)}`);
  }

  /** The items of a list do not say what they are, so this adds it. */
  async list(resource: Resource, where: Parameters<ClusterIo["list"]>[1]): Promise<Live[]> {
    const { apiVersion, kind, plural } = resource;
    const items = parseAnswer(LiveList, await this.#io.list(resource, where), `cannot list ${plural}`);
    return items.map((item) => ({ ...item, apiVersion, kind }));
  }

  findKeptContent(container: Resource, name: string): Promise<string | undefined> {
    return findKeptContent(this.#io, container, name);
  }

  async dryRun(write: Write): Promise<Live> {
    return parseAnswer(Live, await this.#io.dryRun({ ...write, manager: MANAGER }), actionOf(write));
  }

  /** It answers with nothing, since an object that was never stored has no version. */
  async dryRunCreation(write: Create): Promise<void> {
    valueOf(await this.#io.dryRun({ ...write, manager: MANAGER }), actionOf(write));
  }

  async write(write: Unspent): Promise<Live> {
    return parseAnswer(Live, await this.#io.write({ ...write, manager: MANAGER }), actionOf(write));
  }

  async delete(deletion: Omit<Extract<Write, { verb: "delete" }>, "verb">): Promise<void> {
    const write = { ...deletion, verb: "delete" } as const;
    const answer = await this.#io.write(write);
    if (!isNotFound(answer)) valueOf(answer, actionOf(write));
  }
}

function actionOf({ verb, resource, target }: Write): string {
  return `error ${verb === "delete" ? "deleting" : "applying"} ${resource.kind} ${target.name}`;
}
