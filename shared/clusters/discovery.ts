import * as z from "zod";
import type { Answer, Io, Served } from "#contract/engine.ts";
import { getOrInsert } from "#util/cache.ts";
import { type ApiReply, type ClusterApi, isSuccess, pathOf } from "./api.ts";
import { refusalOf } from "./refusal.ts";

type Kind = Parameters<Io["discover"]>[0];

const Group = z.object({ versions: z.array(z.object({ version: z.string() })) }).catch({ versions: [] });

const Groups = z
  .object({ groups: z.array(z.object({ versions: z.array(z.object({ groupVersion: z.string() })) })) })
  .catch({ groups: [] });

const Resources = z.object({
  resources: z
    .array(
      z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean(), verbs: z.array(z.string()).nullish() }),
    )
    .nullable(),
});

/** Which kinds a cluster serves. It asks again after every miss, and lasts for one reconcile, so it is never stale. */
export class Discovery {
  readonly #api: ClusterApi;
  readonly #signal: AbortSignal;
  readonly #served = new Map<string, Served[]>();
  readonly #asking = new Map<string, Promise<ApiReply>>();
  #all: Promise<Answer<Served[]>> | undefined;

  constructor(api: ClusterApi, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  async find({ group, version, kind }: Kind): Promise<Answer<Served | undefined>> {
    if (version === undefined) return this.#findAtAnyVersion({ group, kind });
    const apiVersion = group ? `${group}/${version}` : version;
    const known = () => this.#served.get(apiVersion)?.find((resource) => resource.kind === kind);
    if (known()) return { ok: true, value: known() };

    const read = await this.#read(apiVersion);
    return read.ok ? { ok: true, value: known() } : read;
  }

  async all(): Promise<Answer<Served[]>> {
    const answer = await (this.#all ??= this.#readAll());
    if (!answer.ok) this.#all = undefined;
    return answer;
  }

  /** A group lists its versions by preference. One whose own server is down must not hide the others. */
  async #readAll(): Promise<Answer<Served[]>> {
    const [core, reply] = await Promise.all([this.#read("v1"), this.#ask("/apis")]);
    if (!core.ok) return core;
    if (!isSuccess(reply)) return refusalOf(reply, { quotable: true });
    const groups = Groups.parse(reply.body).groups.map(async ({ versions }) => {
      const answers = await Promise.all(versions.map(({ groupVersion }) => this.#read(groupVersion)));
      const served = answers.flatMap((answer) => (answer.ok ? answer.value : []));
      return [...new Map(served.toReversed().map((resource) => [resource.kind, resource])).values()];
    });
    return { ok: true, value: [...core.value, ...(await Promise.all(groups)).flat()] };
  }

  async #read(apiVersion: string): Promise<Answer<Served[]>> {
    const reply = await this.#ask(pathOf({ apiVersion, plural: "" }));
    if (hasFailed(reply)) return refusalOf(reply, { quotable: true });
    const { data } = Resources.safeParse(reply.body);
    // Otherwise a proxy's login page would say that no kind is served, and so that no object is left.
    if (!data && isSuccess(reply)) return { ok: false, status: 0, message: "the answer is not a list of resources" };
    const resources = data?.resources?.filter(({ name }) => !name.includes("/")) ?? [];
    const served = resources.map(({ name, kind, namespaced }) => ({ kind, namespaced, apiVersion, plural: name }));
    this.#served.set(apiVersion, served);
    // A kind that cannot be deleted, such as PodMetrics, holds no stored objects, and its list has no version.
    return { ok: true, value: served.filter((_, index) => resources[index]?.verbs?.includes("delete") ?? true) };
  }

  async #findAtAnyVersion({ group, kind }: Kind): Promise<Answer<Served | undefined>> {
    if (!group) return this.find({ group, version: "v1", kind });
    const reply = await this.#ask(`/apis/${encodeURIComponent(group)}`);
    if (hasFailed(reply)) return refusalOf(reply, { quotable: true });
    for (const { version } of Group.parse(reply.body).versions) {
      const found = await this.find({ group, version, kind });
      if (!found.ok || found.value) return found;
    }
    return { ok: true, value: undefined };
  }

  /** Concurrent callers share one request. */
  #ask(path: string): Promise<ApiReply> {
    const send = () => this.#api.send({ method: "GET", path, signal: this.#signal });
    return getOrInsert(this.#asking, path, () => send().finally(() => this.#asking.delete(path)));
  }
}

function hasFailed(reply: ApiReply): boolean {
  return !isSuccess(reply) && reply.status !== 404;
}
