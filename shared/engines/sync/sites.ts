import { type Bundle, CLUSTER_WIDE, type Cluster, type Namespace, type Place } from "./bundle.ts";
import { CLUSTER_ROLE_BINDINGS, IN_NAMESPACES, isEnabled, TOKENS } from "./integrations.ts";
import type { Options } from "./options.ts";

/** What one task looks after: a namespace, or without one the cluster's ClusterRoleBindings. */
export interface Site {
  cluster: Cluster;
  namespace?: Namespace;
}

export function sitesOf(cluster: Cluster): Site[] {
  const hasWork = IN_NAMESPACES.some((integration) => isEnabled(cluster, integration));
  const sites = hasWork ? cluster.namespaces.map((namespace) => ({ cluster, namespace })) : [];
  return cluster.managedClusterRoles && isEnabled(cluster, CLUSTER_ROLE_BINDINGS) ? [...sites, { cluster }] : sites;
}

export function selectedClusters({ clusters }: Bundle, { internal }: Options): Cluster[] {
  return clusters.filter((cluster) => (internal ?? cluster.internal) === cluster.internal);
}

/** What a namespace has to know of the rest of its tree, gathered once so that no visit walks the whole. */
export class SiteMap {
  readonly #sites = new Map<string, Site>();
  readonly #troubled = new Set<string | undefined>();
  readonly #accounts = new Map<string, Set<string>>();
  readonly #namers = new Map<string, { namespace: string; kind: string }[]>();

  constructor({ clusters, problems }: Bundle) {
    for (const { only } of problems) this.#troubled.add(only && placeKey(only));
    for (const site of clusters.flatMap(sitesOf)) {
      this.#sites.set(placeKey(placeOf(site)), site);
      if (site.namespace) this.#add(site.cluster, site.namespace);
    }
  }

  /** An empty namespace stands for the cluster itself. */
  site(place: Place): Site | undefined {
    return this.#sites.get(placeKey(place));
  }

  /** Whether something that concerns the site could not be loaded, so that an absence proves nothing. */
  isTroubled({ cluster, namespace }: Site): boolean {
    const key = placeKey({ cluster: cluster.name, namespace: namespace?.name ?? CLUSTER_WIDE });
    return this.#troubled.has(undefined) || this.#troubled.has(key);
  }

  /** The site's service accounts whose tokens other namespaces copy. */
  accountsAt(site: Site): string[] {
    return [...(this.#accounts.get(placeKey(placeOf(site))) ?? [])];
  }

  /** The namespaces whose `managedResourceNames` has the name under a kind like this, and how they spell the kind. */
  namers(cluster: Cluster, kind: string, name: string): readonly { namespace: string; kind: string }[] {
    return this.#namers.get(namerKey(cluster, kind, name)) ?? [];
  }

  #add(cluster: Cluster, { name: namespace, tokens, managedNames }: Namespace): void {
    for (const { from, serviceAccount } of isEnabled(cluster, TOKENS) ? tokens : []) {
      this.#accounts.set(placeKey(from), (this.#accounts.get(placeKey(from)) ?? new Set<string>()).add(serviceAccount));
    }
    for (const [kind, names] of new Map(managedNames.map((entry) => [entry.resource, entry.resourceNames]))) {
      for (const key of names.map((name) => namerKey(cluster, kind, name))) {
        const namers = this.#namers.get(key) ?? [];
        namers.push({ namespace, kind });
        this.#namers.set(key, namers);
      }
    }
  }
}

export function placeOf({ cluster, namespace }: Site): Place {
  return { cluster: cluster.name, namespace: namespace?.name ?? "" };
}

function placeKey({ cluster, namespace }: Place): string {
  return JSON.stringify([cluster, namespace]);
}

function namerKey(cluster: Cluster, kind: string, name: string): string {
  return JSON.stringify([cluster.name, kind.split(".")[0], name]);
}
