import type { Answer, Write } from "#contract/engine.ts";
import { immutableEdits } from "#kube/built-in.ts";
import { mergePatch, sameContent } from "#kube/content.ts";
import { describeIssue } from "#util/errors.ts";
import { describeFieldErrors } from "#kube/field-errors.ts";
import { type Fields, isRecord, parseJson } from "#util/json.ts";
import { describeObject } from "#kube/object.ts";
import { patched, typeOf } from "#kube/patch.ts";
import { conform } from "#kube/structural.ts";
import { threeWayPatch } from "#kube/three-way.ts";
import { type Address, describeAddress, NAMESPACES } from "./address.ts";
import { withoutGuesses } from "./guesses.ts";
import type { Whole } from "./live-cluster.ts";
import { type Outcome, type Placed, type Target, targetOf, valueOf } from "./placing.ts";
import type { Applied } from "./schema.ts";
import { afterWrite, refusal } from "./api-server.ts";
import type { World } from "./world.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
/** What `kubectl get -o yaml` leaves in a manifest, and the server keeps to itself. */
const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "managedFields",
];
const MAX_PROBLEMS = 10;

/** Lays manifests over a world as `kubectl apply` would. */
export class Applier {
  /** Sentences on where the real outcome may differ. */
  readonly remarks = new Set<string>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** Namespaces go first, so that the order of files does not matter. */
  async applyAll(all: readonly Placed[]): Promise<Applied[]> {
    const prepared = await Promise.all(all.map((placed) => this.#prepare(placed)));
    const isFirst = ({ manifest }: Placed) => manifest.kind === NAMESPACES.kind;
    const outcomes = new Map<Placed, Outcome>();
    for (const { placed, apply } of prepared.toSorted(
      (a, b) => Number(isFirst(b.placed)) - Number(isFirst(a.placed)),
    )) {
      outcomes.set(placed, await apply());
    }
    return all.map((placed) => {
      const { file, kind, name } = placed.manifest;
      return { file, kind, namespace: placed.namespace, name, outcome: "unread", ...outcomes.get(placed) };
    });
  }

  /** Does the reading, which can go side by side. */
  async #prepare(placed: Placed): Promise<{ placed: Placed; apply: () => Promise<Outcome> }> {
    const target = await targetOf(this.#world, placed);
    if ("outcome" in target) return { placed, apply: async () => target };
    await (await this.#world.cluster(placed.cluster)).find(target.address.resource, target.address);
    return { placed, apply: () => this.#apply(target, placed.manifest.content) };
  }

  async #apply(target: Target, content: Fields): Promise<Outcome> {
    const { address } = target;
    const { cluster, resource } = address;
    const overlay = await this.#world.cluster(cluster);
    const found = await overlay.find(resource, address);
    if (!found.ok && found.status === 403) {
      this.#world.blindSpots.add(
        `The plan cannot read ${resource.plural} in cluster ${cluster} (its credentials may not).`,
      );
      return { outcome: "unread", message: "the plan's credentials may not read it" };
    }
    const old = valueOf(found, cluster);
    const write = await this.#writeFor(target, content, old);
    const answer = write.ok ? await this.#world.write(cluster, write.value) : write;
    if (!answer.ok) return { outcome: "refused", message: answer.message };
    if (!answer.value.hasChanged) return { outcome: "unchanged" };
    this.#world.edited.set(describeAddress(address), address);
    return { outcome: old ? "configured" : "created" };
  }

  async #writeFor({ address, convert }: Target, content: Fields, old: Whole | undefined): Promise<Answer<Write>> {
    const { resource, namespace, name } = address;
    const subject = describeObject(resource, address);
    if (
      isRecord(content.status) &&
      Object.keys(content.status).length > 0 &&
      !(this.#mayCompare && sameContent(content.status, old?.status))
    ) {
      this.remarks.add(`The status in the manifest of ${subject} is left out, as kubectl apply would leave it.`);
    }
    const want = this.#comparable(address, asApplied(address, convert(content)), old);
    const last = old ? asApplied(address, convert(lastApplied(old))) : {};
    const change = old ? threeWayPatch(resource, { last, want, live: old }) : undefined;
    const merged = patched(resource, { ...old, status: undefined }, change ?? { verb: "merge", body: old ? {} : want });
    const { status: _status, ...stored } = merged;
    const { object, problems } = await this.#conform(address, stored);
    if (old) problems.push(...immutableEdits(resource, old, object));
    if (problems.length > 0) return refusal(422, describeFieldErrors(problems.slice(0, MAX_PROBLEMS)));

    const common = { resource, reason: "Apply a manifest" };
    const write: Write = old
      ? { ...common, verb: "merge", target: old.metadata, body: mergePatch(old, object) }
      : { ...common, verb: "create", target: { namespace, name }, body: object };
    if (old && !old.metadata.annotations?.[LAST_APPLIED]) await this.#remarkOnKept(address, want, object);
    return (await this.#unreadable(address, write, old)) ?? { ok: true, value: write };
  }

  /** Only an operator may learn whether a manifest matches what a status or an environment holds. */
  get #mayCompare(): boolean {
    return this.#world.fleet.caller.role === "operator";
  }

  #comparable(address: Address, want: Fields, old: Whole | undefined): Fields {
    if (this.#mayCompare) return want;
    const { content, isCompared } = withoutGuesses(want, old);
    if (isCompared) {
      this.#world.blindSpots.add(
        `The environment values, Secret data and digests in ${describeObject(address.resource, address)} are ignored, since only an operator's token may compare them.`,
      );
    }
    return content;
  }

  async #conform({ cluster, resource }: Address, object: Fields): Promise<ReturnType<typeof conform>> {
    if (typeOf(resource)) return { object, problems: [] };
    const structure = await (await this.#world.cluster(cluster)).live.structureOf(resource);
    if (structure) return conform(structure, object);
    this.remarks.add(`Cluster ${cluster} publishes no schema for ${resource.kind}, so its defaults may be missing.`);
    return { object, problems: [] };
  }

  async #remarkOnKept(address: Address, want: Fields, stored: Fields): Promise<void> {
    if (typeOf(address.resource)) return;
    const { spec } = (await this.#conform(address, want)).object;
    const kept = Object.keys(isRecord(stored.spec) ? stored.spec : {}).filter(
      (field) => !isRecord(spec) || !(field in spec),
    );
    if (kept.length === 0) return;
    const fields = kept.map((field) => `spec.${field}`).join(", ");
    this.remarks.add(
      `${describeObject(address.resource, address)} was not made by kubectl apply, so it keeps what the manifest leaves out: ${fields}. To remove a field, set it to null.`,
    );
  }

  async #unreadable(address: Address, write: Write, old: Whole | undefined) {
    const next = afterWrite(write, old, this.#world.now);
    for (const { start, watch } of next.ok ? await this.#world.watchersOf(address) : []) {
      const error = next.ok && watch.selector === undefined ? watch.schema.safeParse(next.value).error : undefined;
      if (error) return refusal(422, `${start.scope.id} could not read it (${describeIssue(error)})`);
    }
    return undefined;
  }
}

function asApplied({ namespace, name }: Address, { status: _status, metadata, ...content }: Fields): Fields {
  const { annotations, ...rest } = isRecord(metadata) ? metadata : {};
  const without = (map: Fields, keys: string[]) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
  // kubectl always sends annotations, so those of others outlive the last of the manifest's own.
  const own = without(isRecord(annotations) ? annotations : {}, [LAST_APPLIED]);
  const kept = without(rest, [...SERVER_METADATA, "namespace"]);
  return { ...content, metadata: { ...kept, name, ...(namespace && { namespace }), annotations: own } };
}

function lastApplied({ metadata }: Whole): Fields {
  try {
    const last = parseJson(metadata.annotations?.[LAST_APPLIED] ?? "");
    return isRecord(last) ? last : {};
  } catch {
    return {};
  }
}
