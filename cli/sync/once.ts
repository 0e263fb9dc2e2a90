import pLimit from "p-limit";
import type { Io } from "#contract/engine.ts";
import { type Bundle, describeProblem } from "#engines/sync/bundle.ts";
import type { Options } from "#engines/sync/options.ts";
import { NOTHING } from "#engines/sync/planning/holds.ts";
import { placeOf, selectedClusters, type Site, sitesOf, SiteMap } from "#engines/sync/sites.ts";
import type { Finding, Report, Wait } from "#engines/sync/visit/report.ts";
import { type BegunVisit, beginVisit } from "#engines/sync/visit/run.ts";
import { Chores } from "#engines/sync/writing/chores.ts";
import { groupBy } from "#util/group-by.ts";
import { compareText } from "#util/json.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import type { Clusters } from "./clusters.ts";
import { choresIn } from "./state.ts";

/** Of one cluster. */
const SITES_AT_ONCE = 12;
const MAX_PAUSE_MS = 5000;

interface Once {
  tree: Bundle;
  options: Options;
  dryRun: boolean;
  clusters: Clusters;
  secret: Io["secret"];
  /** The folder for unfinished steps. */
  state: string;
  timeoutMs: number;
}

export type Action = Finding & Pick<Report, "cluster" | "namespace" | "privileged">;

export interface Result {
  actions: Action[];
  /** How many objects needed nothing. */
  unchanged: number;
  errors: string[];
  warnings: string[];
}

/** Visits every site, and then again those that wait for something which this run can expect. */
export async function syncOnce(once: Once): Promise<Result> {
  const { tree, options, dryRun, clusters, timeoutMs } = once;
  const selected = selectedClusters(tree, options);
  const siteMap = new SiteMap(tree);
  const visits = new Map(selected.flatMap(sitesOf).map((site): [Site, Report[]] => [site, []]));

  /** All are read before any is changed, since an integration whose read fails skips the whole cluster. */
  async function visitCluster(sites: Site[]): Promise<void> {
    const lanes = pLimit(SITES_AT_ONCE);
    const begun = await lanes.map(sites, async (site) => {
      const visit = await begin(once, siteMap, site, visits.get(site)?.[0]);
      visits.get(site)?.push(visit.report);
      return visit;
    });
    const here = [...visits].flatMap(([{ cluster }, reports]) => (cluster === sites[0]?.cluster ? [reports] : []));
    const skipped = new Set(here.flat().flatMap((report) => [...report.unread]));
    const latest = here.flatMap((reports) => reports.slice(-1));
    await lanes.map(begun, (visit) => {
      const tallies = () => latest.filter((report) => report !== visit.report).map(({ tally }) => tally ?? NOTHING);
      return visit.finish({ tallies, skipped });
    });
  }

  let [due, deadline] = [[...visits.keys()], Infinity];
  for (let round = 1; ; round++) {
    await Promise.all([...groupBy(due, ({ cluster }) => cluster).values()].map(visitCluster));
    const awaited = dryRun ? [] : awaitedBy(options, [...visits.values()].flat());
    due = due.filter((site) => awaited.some((wait) => visits.get(site)?.at(-1)?.waits.has(wait)));
    deadline = Math.min(deadline, clock.now() + timeoutMs);
    if (due.length === 0 || clock.now() >= deadline) break;
    await clock.sleep(Math.min(round * 250, MAX_PAUSE_MS, deadline - clock.now()));
    clusters.rediscover();
  }
  for (const site of due) giveUp(visits.get(site)?.at(-1));

  const skipped = new Set(tree.clusters.filter((cluster) => !selected.includes(cluster)).map(({ name }) => name));
  const problems = tree.problems.filter(({ only }) => !only || !skipped.has(only.cluster));
  return resultOf(problems.map(describeProblem), [...visits.values()]);
}

function begin(once: Once, siteMap: SiteMap, site: Site, first: Report | undefined): Promise<BegunVisit> {
  const { options, dryRun, clusters, secret, state } = once;
  const owner = {
    address: clusters.addressOf(site.cluster),
    namespace: placeOf(site).namespace,
    caller: options.caller,
  };
  const context = {
    siteMap,
    options,
    isObserving: dryRun,
    secret,
    chores: dryRun ? new Chores([], async () => {}) : choresIn(state, owner),
    now: () => clock.now(),
    reach: clusters.reach.bind(clusters),
    isTimeShort: () => false,
    isCurrent: async () => true,
    isAllowed: () => options.allowDeletions,
    firstTally: first?.tally,
  };
  return beginVisit(context, site);
}

function awaitedBy({ waitForNamespace }: Options, reports: Report[]): Wait[] {
  const isNewCrd = ({ resource, outcome }: Finding) =>
    resource?.kind === "CustomResourceDefinition" && outcome === "done";
  const waits: Wait[] = ["removal"];
  if (reports.some(({ findings }) => findings.some(isNewCrd))) waits.push("kind");
  return waitForNamespace ? [...waits, "namespace"] : waits;
}

function giveUp(report: Report | undefined): void {
  for (const finding of report?.findings ?? []) {
    if (finding.outcome !== "blocked" || finding.verdict !== "apply") continue;
    finding.outcome = "failed";
    report?.error(`error applying ${finding.kind} ${finding.name}: ${finding.remark} Run again, or raise --timeout.`);
  }
}

function resultOf(problems: string[], sites: Report[][]): Result {
  const findings = sites.flatMap(findingsOf);
  const last = sites.flatMap((reports) => reports.slice(-1));
  const errors = last.flatMap((report) => [...[...report.errors].sort(), ...(report.hold ? [report.hold] : [])]);
  return {
    actions: findings.filter(({ outcome }) => outcome !== undefined),
    unchanged: findings.filter(({ state, verdict }) => state === "identical" && verdict === "nothing").length,
    errors: [...new Set([...problems, ...errors])],
    warnings: [...new Set(last.flatMap(({ warnings }) => [...warnings].sort()))],
  };
}

/** Each object once: as the first visit found it, with the outcome of the last that had anything to do. */
function findingsOf(reports: Report[]): Action[] {
  const merged = new Map<string, Action>();
  for (const { cluster, namespace, privileged, findings } of reports) {
    for (const finding of findings) {
      const key = `${finding.kind}/${finding.name}`;
      const first = merged.get(key);
      if (!first?.outcome || !first.changes) {
        if (first?.outcome !== "done") merged.set(key, { ...finding, cluster, namespace, privileged });
      } else if (first.outcome !== "done") {
        const { outcome, isHeld, remark, restarts } = finding;
        merged.set(key, { ...first, outcome, isHeld, remark, restarts });
      }
    }
  }
  const rank = ({ verdict, kind, name }: Action) =>
    `${verdict} ${/^(Namespace|Project)$/.test(kind) ? "" : kind} ${name}`;
  return [...merged.values()].sort((a, b) => compareText(rank(a), rank(b)));
}
