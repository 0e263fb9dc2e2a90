import * as z from "zod";
import type { Answer, Io, Served } from "#engine";
import { type ApiReply, type ClusterApi, isSuccess, pathOf } from "./api.ts";
import { refusalOf } from "./refusal.ts";

type Kind = Parameters<Io["discover"]>[0];

const Group = z.object({ versions: z.array(z.object({ version: z.string() })) }).catch({ versions: [] });

const Resources = z
  .object({ resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })) })
  .catch({ resources: [] });

/** Which kinds a cluster serves. It asks again after every miss, and lives for one shift, so nothing stays stale. */
export class Discovery {
  readonly #api: ClusterApi;
  readonly #signal: AbortSignal;
  readonly #served = new Map<string, Served[]>();
  readonly #asking = new Map<string, Promise<ApiReply>>();

  constructor(api: ClusterApi, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  async find({ group, version, kind }: Kind): Promise<Answer<Served | undefined>> {
    if (version === undefined) return this.#findAtAnyVersion({ group, kind });
    const apiVersion = group ? `${group}/${version}` : version;
    const known = () => this.#served.get(apiVersion)?.find((resource) => resource.kind === kind);
    if (known()) return { ok: true, value: known() };

    const reply = await this.#ask(pathOf({ apiVersion, plural: "" }));
    if (hasFailed(reply)) return refusalOf(reply, { quotable: true });
    const resources = Resources.parse(reply.body).resources.filter(({ name }) => !name.includes("/"));
    this.#served.set(
      apiVersion,
      resources.map(({ name, ...resource }) => ({ ...resource, apiVersion, plural: name })),
    );
    return { ok: true, value: known() };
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

  /** Those who ask at the same time share one request. */
  #ask(path: string): Promise<ApiReply> {
    const send = () => this.#api.send({ method: "GET", path, signal: this.#signal });
    const reply = this.#asking.get(path) ?? send().finally(() => this.#asking.delete(path));
    this.#asking.set(path, reply);
    return reply;
  }
}

function hasFailed(reply: ApiReply): boolean {
  return !isSuccess(reply) && reply.status !== 404;
}
