import * as z from "zod";
import type { ClusterIo } from "#contract/engine.ts";
import { type FieldPath, valueAt } from "#kube/field-paths.ts";
import { ignoredFields, REPLICAS } from "#kube/ignored-fields.ts";
import { groupOf, type ObjectName } from "#kube/object.ts";
import { getOrInsert } from "#util/cache.ts";
import type { Fields } from "#util/json.ts";
import { parseAnswer, valueOf, wasRefusedWith } from "./answers.ts";

const AUTOSCALER_KINDS = [
  { group: "autoscaling", kind: "HorizontalPodAutoscaler", scalesToZero: false },
  { group: "keda.sh", kind: "ScaledObject", scalesToZero: true },
];
type AutoscalerKind = (typeof AUTOSCALER_KINDS)[number];

const Target = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().default("Deployment"),
  name: z.string(),
});
const Autoscaler = z.object({ spec: z.object({ minReplicas: z.int().optional(), scaleTargetRef: Target }) });
type Autoscaler = z.infer<typeof Autoscaler>;

const Managers = z.array(z.object({ manager: z.string().optional(), subresource: z.string().optional() })).catch([]);

type Live = Fields & { metadata: ObjectName };

/** Tells one reconcile which fields are other controllers' to set. It lists a namespace's autoscalers once at most. */
export class OtherControllers {
  readonly #io: Pick<ClusterIo, "discover" | "list">;
  readonly #lists = new Map<string, Promise<Autoscaler[] | "forbidden">>();

  constructor(io: Pick<ClusterIo, "discover" | "list">) {
    this.#io = io;
  }

  async fieldsOf(manifest: Fields, live: Live): Promise<FieldPath[]> {
    const fields = ignoredFields(manifest, live);
    const [declared, current] = [valueAt(manifest, ...REPLICAS), valueAt(live, ...REPLICAS)];
    const differs = typeof declared === "number" && typeof current === "number" && declared !== current;
    if (!differs || !live.metadata.namespace) return fields;
    return (await this.#isAutoscaled(manifest, live, declared === 0 || current === 0)) ? [...fields, REPLICAS] : fields;
  }

  /** An ordinary autoscaler does nothing while its target has no replicas, so stopping and starting that is the manifest's job. */
  async #isAutoscaled(manifest: Fields, live: Live, involvesZero: boolean): Promise<boolean> {
    for (const kind of AUTOSCALER_KINDS) {
      const mayAct = (minReplicas?: number) => !involvesZero || kind.scalesToZero || minReplicas === 0;
      const found = await this.#listOnce(kind, live.metadata.namespace);
      const isFound =
        found === "forbidden"
          ? mayAct() && wasScaledByAutoscaler(live)
          : found.some(({ spec }) => isTarget(spec.scaleTargetRef, manifest, live) && mayAct(spec.minReplicas));
      if (isFound) return true;
    }
    return false;
  }

  #listOnce(kind: AutoscalerKind, namespace: string | undefined) {
    const key = `${kind.kind}/${namespace}`;
    return getOrInsert(this.#lists, key, () => this.#list(kind, namespace));
  }

  async #list({ group, kind }: AutoscalerKind, namespace: string | undefined): Promise<Autoscaler[] | "forbidden"> {
    const action = `Cannot tell whether a ${kind} sets its replicas`;
    try {
      const resource = valueOf(await this.#io.discover({ group, kind }), action);
      if (!resource) return [];
      const items = parseAnswer(z.array(z.unknown()), await this.#io.list(resource, { namespace }), action);
      return items.flatMap((item) => Autoscaler.safeParse(item).data ?? []);
    } catch (error) {
      if (wasRefusedWith(403, error)) return "forbidden";
      throw error;
    }
  }
}

function isTarget(target: z.infer<typeof Target>, { apiVersion, kind }: Fields, { metadata }: Live): boolean {
  const isInGroup = !target.apiVersion || groupOf(target.apiVersion) === groupOf(String(apiVersion));
  return isInGroup && target.kind === kind && target.name === metadata.name;
}

/** For credentials that may not list autoscalers: the server records who last scaled the object. */
function wasScaledByAutoscaler(live: Live): boolean {
  return Managers.parse(valueAt(live, "metadata", "managedFields")).some(
    ({ manager = "", subresource }) => subresource === "scale" && /^(kube-controller-manager|keda)/.test(manager),
  );
}
