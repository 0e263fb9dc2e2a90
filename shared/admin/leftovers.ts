import * as z from "zod";
import { pathOf } from "#clusters/api.ts";
import { CONFIGURATION_KINDS } from "#clusters/webhook-configuration.ts";
import type { Incumbent } from "#contract/requirements.ts";
import type { Lookout } from "./lookout.ts";
import type { Finding } from "./protocol.ts";

type Serves = NonNullable<Incumbent["serves"]>;

const CRDS = { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" };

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

/** Something that the API server calls. One with no Service has a URL, which cannot be looked into. */
interface Callee {
  name: string;
  services: (Service | undefined)[];
}

/** What an incumbent that no longer leads has left registered, with nothing behind it. */
export async function findLeftovers(cluster: Lookout, incumbent: string, serves: Serves): Promise<Finding[]> {
  const isServed = servedServices(cluster);
  const dead = async (callees: Promise<Callee[]>) => {
    const names: string[] = [];
    for (const { name, services } of await callees) {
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
    const message = `${incumbent} has stopped and left ${what}: ${names.join(", ")}.`;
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

async function admissionWebhooks(cluster: Lookout, { group, mark }: Serves): Promise<Callee[]> {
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
async function conversionWebhooks(cluster: Lookout, { group }: Serves): Promise<Callee[]> {
  const names = (await cluster.list(Named, { ...CRDS, metadataOnly: true })).map(({ metadata }) => metadata.name);
  const read = async (name: string) => {
    const { spec } = await cluster.send(Crd, `read the CRD ${name}`, { method: "GET", path: pathOf(CRDS, { name }) });
    return { name, services: spec.conversion?.webhook ? [spec.conversion.webhook.clientConfig.service] : [] };
  };
  return Promise.all(names.filter((name) => name.endsWith(`.${group}`)).map(read));
}

async function apiServices(cluster: Lookout, { group }: Serves): Promise<Callee[]> {
  const all = await cluster.list(ApiService, { apiVersion: "apiregistration.k8s.io/v1", plural: "apiservices" });
  return all.flatMap(({ metadata: { name }, spec }) =>
    spec.service && `.${spec.group}`.endsWith(`.${group}`) ? { name, services: [spec.service] } : [],
  );
}

/** A controller may run without a Lease, and then its Service still has a ready endpoint. */
function servedServices(cluster: Lookout): (service: Service | undefined) => Promise<boolean> {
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
  return async (service) => {
    if (!service) return false;
    const key = `${service.namespace}/${service.name}`;
    const isServed = known.get(key) ?? look(service);
    known.set(key, isServed);
    return isServed;
  };
}
