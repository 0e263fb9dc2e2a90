import * as z from "zod";
import { pathOf } from "#clusters/api.ts";
import { CONFIGURATION_KINDS } from "#clusters/webhook-configuration.ts";
import type { UpstreamController } from "#contract/requirements.ts";
import { objectKey } from "#kube/object.ts";
import { getOrInsert } from "#util/cache.ts";
import { formatAge, parseTime } from "#util/time.ts";
import type { ClusterClient } from "./cluster-client.ts";
import type { Finding } from "./requests.ts";

type Serves = NonNullable<UpstreamController["serves"]>;

const CRDS = { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" };

/** That of controller-runtime, for a Lease that gives none. */
const DEFAULT_LEASE_SECONDS = 15;

const Lease = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string() }),
  spec: z
    .object({
      holderIdentity: z.string().nullish(),
      acquireTime: z.string().nullish(),
      renewTime: z.string().nullish(),
      leaseDurationSeconds: z.number().nullish(),
    })
    .prefault({}),
});

const Named = z.object({ metadata: z.object({ name: z.string() }) });
const Service = z.object({ namespace: z.string(), name: z.string() });
type Service = z.infer<typeof Service>;
const ClientConfig = z.object({ service: Service.optional() });

const Webhook = z.object({
  clientConfig: ClientConfig,
  rules: z.array(z.object({ apiGroups: z.array(z.string()).default([]) })).default([]),
});
const Configuration = Named.extend({ webhooks: z.array(Webhook).default([]) });

const Crd = z.object({
  spec: z.object({ conversion: z.object({ webhook: z.object({ clientConfig: ClientConfig }).optional() }).optional() }),
});

const ApiService = Named.extend({ spec: z.object({ group: z.string().default(""), service: Service.nullish() }) });

const EndpointSlice = z.object({
  endpoints: z.array(z.object({ conditions: z.object({ ready: z.boolean().optional() }).optional() })).nullish(),
});

/** A webhook or an APIService. Where it has a URL instead of a Service, its endpoints cannot be checked. */
interface Backend {
  name: string;
  services: (Service | undefined)[];
}

/** Describes the upstream controller's leader, if it has one. A Lease that was given up or has run out does not count. */
export async function findLeader(
  cluster: ClusterClient,
  upstream: UpstreamController,
  now: number,
): Promise<string | undefined> {
  const lists = upstream.leases.map((lease) =>
    cluster.list(Lease, { apiVersion: "coordination.k8s.io/v1", plural: "leases", ...lease }),
  );
  for (const { metadata, spec } of (await Promise.all(lists)).flat()) {
    const age = now - parseTime(spec.renewTime ?? spec.acquireTime ?? "");
    const lasts = (spec.leaseDurationSeconds ?? DEFAULT_LEASE_SECONDS) * 1000;
    if (spec.holderIdentity && age < lasts) {
      const renewal = `renewed its leader Lease ${objectKey(metadata)} ${formatAge(age)} ago`;
      return `${upstream.name} is running: ${spec.holderIdentity.slice(0, 200)} ${renewal}.`;
    }
  }
  return undefined;
}

/** Finds webhooks and APIServices that a stopped upstream controller has left registered, and that nothing serves. */
export async function findDeadEndpoints(cluster: ClusterClient, upstream: string, serves: Serves): Promise<Finding[]> {
  const isServed = servedServices(cluster);
  const dead = async (backends: Promise<Backend[]>) => {
    const names: string[] = [];
    for (const { name, services } of await backends) {
      if ((await Promise.all(services.map(isServed))).includes(false)) names.push(name);
    }
    return names;
  };
  const [webhooks, conversions, apis] = await Promise.all([
    dead(admissionWebhooks(cluster, serves)),
    dead(conversionWebhooks(cluster, serves)),
    dead(apiServices(cluster, serves)),
  ]);
  const finding = (names: string[], what: string, remedy: string): Finding[] => {
    const message = `${upstream} has stopped and left ${what}: ${names.join(", ")}.`;
    return names.length === 0 ? [] : [{ check: "leftovers", status: "failed", message, remedy }];
  };
  return [
    ...finding(webhooks, "dead admission webhooks, which block writes", `Run: kubectl delete ${webhooks.join(" ")}`),
    ...finding(
      conversions,
      "dead conversion webhooks, so requests in any version but the stored one fail",
      "Serve only the stored version and set spec.conversion.strategy to None, as docs/hand-over.md shows. Never delete the CRDs.",
    ),
    ...finding(
      apis,
      "dead APIServices, which break discovery and the deletion of namespaces",
      `Run: kubectl delete apiservice ${apis.join(" ")}`,
    ),
  ];
}

async function admissionWebhooks(cluster: ClusterClient, { group, mark }: Serves): Promise<Backend[]> {
  const lists = Object.values(CONFIGURATION_KINDS).map(async (resource) =>
    (await cluster.list(Configuration, resource)).map(({ metadata: { name }, webhooks }) => ({
      name: `${resource.kind.toLowerCase()}/${name}`,
      services: webhooks
        .filter(
          ({ clientConfig: { service }, rules }) =>
            name.includes(mark) || (service && rules.some(({ apiGroups }) => apiGroups.includes(group))),
        )
        .map(({ clientConfig }) => clientConfig.service),
    })),
  );
  return (await Promise.all(lists)).flat();
}

/** Listed by name first, since a cluster's CRDs together are many megabytes. */
async function conversionWebhooks(cluster: ClusterClient, { group }: Serves): Promise<Backend[]> {
  const names = (await cluster.list(Named, { ...CRDS, metadataOnly: true })).map(({ metadata }) => metadata.name);
  const read = async (name: string) => {
    const { spec } = await cluster.send(Crd, `read the CRD ${name}`, { method: "GET", path: pathOf(CRDS, { name }) });
    return { name, services: spec.conversion?.webhook ? [spec.conversion.webhook.clientConfig.service] : [] };
  };
  return Promise.all(names.filter((name) => name.endsWith(`.${group}`)).map(read));
}

async function apiServices(cluster: ClusterClient, { group }: Serves): Promise<Backend[]> {
  const all = await cluster.list(ApiService, { apiVersion: "apiregistration.k8s.io/v1", plural: "apiservices" });
  return all.flatMap(({ metadata: { name }, spec }) =>
    spec.service && `.${spec.group}`.endsWith(`.${group}`) ? { name, services: [spec.service] } : [],
  );
}

/** A controller may run without a Lease, and then its Service still has a ready endpoint. */
function servedServices(cluster: ClusterClient): (service: Service | undefined) => Promise<boolean> {
  const known = new Map<string, Promise<boolean>>();
  const look = async ({ namespace, name }: Service) => {
    const where = { namespace, selector: `kubernetes.io/service-name=${name}` };
    const slices = await cluster.list(EndpointSlice, {
      apiVersion: "discovery.k8s.io/v1",
      plural: "endpointslices",
      ...where,
    });
    return slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
  };
  return async (service) => (service ? getOrInsert(known, objectKey(service), () => look(service)) : false);
}
