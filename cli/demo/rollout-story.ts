import { isApplied } from "#engines/addons/configs.ts";
import { AddOn } from "#engines/addons/facts/add-on.ts";
import { ConfigObject } from "#engines/addons/facts/configs.ts";
import { Installation } from "#engines/addons/facts/installation.ts";
import { INSTALLATIONS } from "#infra/local/sandbox/fleet.ts";
import type { Kube } from "#infra/local/sandbox/kube.ts";
import type { PollOptions } from "#infra/local/sandbox/poll.ts";
import { findCondition, isTrue } from "#kube/conditions.ts";
import { Narrator } from "./narrator.ts";
import { heading, print, printRows } from "./print.ts";

const { apiVersion } = INSTALLATIONS;
const name = "log-shipper";

/** In the order of the rollout. */
const CLUSTERS = ["staging", "prod-asia", "prod-europe", "prod-us"];

/** The version that a cluster runs, and how it stands. */
type Row = [string, string];
const upToDate = (version: string): Row => [version, "up to date"];

export async function tellRolloutStory(hub: Kube, examples: string, patience: PollOptions): Promise<void> {
  const narrator = new Narrator(hub, examples, patience);
  const fleet = new FleetTable(hub, narrator);

  heading("5. An add-on is installed on a fleet of four clusters, whose agents the sandbox plays");
  await narrator.kubectl("apply", "01-fleet.yaml");
  await narrator.kubectl("apply", "02-add-on.yaml");
  await fleet.learn("1.0");
  await fleet.show(
    CLUSTERS.map(() => upToDate("1.0")),
    "4/4 completed",
  );

  heading("6. An upgrade passes the canary, goes on one cluster at a time, and halts at the one that fails");
  await narrator.kubectl("apply", "03-outage.yaml");
  await narrator.kubectl("apply", "04-upgrade.yaml");
  await fleet.learn("2.0");
  await fleet.show([upToDate("2.0"), upToDate("2.0"), ["1.0", "failed"], ["1.0", "waiting"]], "3/4 progressing");

  heading("7. That cluster recovers, and the rollout resumes by itself");
  await narrator.kubectl("delete", "03-outage.yaml");
  await fleet.show(
    CLUSTERS.map(() => upToDate("2.0")),
    "4/4 completed",
  );
}

class FleetTable {
  readonly #hub: Kube;
  readonly #narrator: Narrator;
  /** By spec hash, which is all that a status says of a config. */
  readonly #versions = new Map<string | undefined, string>();

  constructor(hub: Kube, narrator: Narrator) {
    this.#hub = hub;
    this.#narrator = narrator;
  }

  async learn(version: string): Promise<void> {
    const config = await this.#hub.get({ apiVersion, kind: "AddOnDeploymentConfig", namespace: "fleet", name });
    this.#versions.set(ConfigObject.parse(config).specHash, version);
  }

  async show(expected: Row[], count: string): Promise<void> {
    const { rows, message } = await this.#narrator.check(
      `ClusterManagementAddOn/${name}`,
      { rows: expected, count },
      async () => {
        const message = await this.#readProgress();
        const rows = await Promise.all(CLUSTERS.map((cluster) => this.#readRow(cluster)));
        return { rows, message, count: /\d+\/\d+ \w+/.exec(message)?.[0] };
      },
    );
    printRows(
      ["CLUSTER", "RUNS", "STATE"],
      CLUSTERS.map((cluster, index) => [cluster, ...(rows[index] ?? [])]),
    );
    print(message, count.endsWith("completed") ? "green" : "yellow");
  }

  async #readProgress(): Promise<string> {
    const { status } = AddOn.parse(await this.#hub.get({ apiVersion, kind: "ClusterManagementAddOn", name }));
    return findCondition(status.installProgressions[0]?.conditions, "Progressing")?.message ?? "";
  }

  async #readRow(namespace: string): Promise<Row> {
    const status = Installation.optional().parse(await this.#hub.get({ ...INSTALLATIONS, namespace, name }))?.status;
    const runs = this.#versions.get(status?.configReferences[0]?.lastAppliedConfig?.specHash) ?? "-";
    if (!status || !isTrue(status.conditions, "Configured")) return [runs, "waiting"];
    if (status.configReferences.every(isApplied)) return upToDate(runs);
    return [runs, findCondition(status.conditions, "Progressing")?.reason === "Failed" ? "failed" : "updating"];
  }
}
