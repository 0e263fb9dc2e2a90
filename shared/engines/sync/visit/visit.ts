import type { ClusterIo, Io } from "#contract/engine.ts";
import { TaskClient } from "#toolkit/client.ts";
import type { Cluster } from "../bundle.ts";
import type { Live } from "../objects.ts";
import type { Options } from "../options.ts";
import type { Tally } from "../planning/holds.ts";
import type { Site, SiteMap } from "../sites.ts";
import type { Chores } from "../writing/chores.ts";
import type { Report } from "./report.ts";

/** What a visit is given. A single run and a pushed bundle differ only in this. */
export interface VisitContext extends Pick<Io, "now" | "isTimeShort" | "secret"> {
  siteMap: SiteMap;
  options: Options;
  /** Nothing is written. `tender sync plan` observes too. */
  isObserving: boolean;
  chores: Chores;
  /** Throws a `Failure` where the cluster has no usable credentials. */
  reach(cluster: Cluster, privileged: boolean): Promise<ClusterIo>;
  /** Asks whether the tree is still the latest, as is due before a deletion. */
  isCurrent(): Promise<boolean>;
  /** Whether `--allow-deletions` covers the object. */
  isAllowed(live: Live): boolean;
  /** The site's first count under this tree, which what the tree has created since must not raise. */
  firstTally: Tally | undefined;
}

/** One look at one site. */
export interface Visit extends VisitContext, Site {
  client: TaskClient;
  report: Report;
}
