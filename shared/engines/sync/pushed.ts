import * as z from "zod";
import type { BundleReview } from "#engine";
import { describeIssue } from "#kube/errors.ts";
import { Cache } from "#toolkit/cache.ts";
import { Bundle, type Cluster, describeProblem, describeSource } from "./bundle.ts";
import { Options } from "./options.ts";
import { selectedClusters, sitesOf, SiteMap } from "./sites.ts";

/** So that the list of a cluster's namespaces fits one journal entry, whatever their names. */
const MAX_NAME_CHARACTERS = 120_000;

/** What `tender sync push` uploads. Each caller has one in force. */
export const Pushed = z.object({
  tree: Bundle,
  options: Options,
  /** When `allowDeletions` was given. It covers no object that is created later, and makes each such push a new bundle. */
  allowedAt: z.number().optional(),
});
export type Pushed = z.infer<typeof Pushed>;

export function reviewBundle(content: unknown): BundleReview {
  const { data, error } = Pushed.safeParse(content);
  if (error) return { name: "", clusters: [], problems: [`It is not a sync bundle (${describeIssue(error)}).`] };
  const { tree, options } = data;
  const clusters = selectedClusters(tree, options).filter((cluster) => sitesOf(cluster).length > 0);
  const problems = [
    ...tree.problems.map(describeProblem),
    ...tree.clusters.flatMap(literalSecrets),
    ...clusters.flatMap(excess),
  ];
  return { name: options.caller ?? "", clusters: clusters.map(({ name }) => name), problems: [...new Set(problems)] };
}

function literalSecrets({ namespaces }: Cluster): string[] {
  return namespaces
    .flatMap(({ entries }) => entries)
    .filter((entry) => "hasSecretData" in entry && entry.hasSecretData)
    .map(
      ({ source }) =>
        `${describeSource(source)} declares a Secret with literal data, which a bundle may not hold. ` +
        "Move the values to the secret store, and use the vault-secret provider.",
    );
}

function excess({ name, namespaces }: Cluster): string[] {
  const characters = namespaces.reduce((sum, namespace) => sum + namespace.name.length + 1, 0);
  if (characters <= MAX_NAME_CHARACTERS) return [];
  return [
    `[${name}] Its namespaces' names take over ${MAX_NAME_CHARACTERS} characters. Share them out among several callers.`,
  ];
}

type Opened = Pushed & { siteMap: SiteMap };
const opened = new Cache<Opened>();

/** Parses a stored bundle once for all of its tasks. */
export function openBundle(content: unknown): Opened {
  return opened.get(Object(content) as object, [], () => {
    const { data: pushed, error } = Pushed.safeParse(content);
    if (error) throw new Error(`The stored bundle cannot be read (${describeIssue(error)}). Push it again.`);
    return { ...pushed, siteMap: new SiteMap(pushed.tree) };
  });
}
