import { isApplied } from "#engines/addons/configs.ts";
import { AddOn } from "#engines/addons/facts/add-on.ts";
import { ConfigObject } from "#engines/addons/facts/configs.ts";
import { Installation } from "#engines/addons/facts/installation.ts";
import { INSTALLATIONS } from "#infra/local/sandbox/fleet.ts";
import type { Kube } from "#infra/local/sandbox/kube.ts";
import { findCondition, isTrue } from "#kube/conditions.ts";
import type { Narrator } from "./narrator.ts";
import { heading, print, printRows } from "./print.ts";

const { apiVersion } = INSTALLATIONS;
const name = "log-shipper";

/** In the order of the rollout. */
const CLUSTERS = ["staging", "prod-asia", "prod-europe", "prod-us"];

/** The version that a cluster runs, and how it stands. */
type Row = [string, string];
const upToDate = (version: string): Row => [version, "up to date"];

/** By spec hash, which is all that a status says of a config. */
type Versions = Map<string | undefined, string>;

export async function tellRolloutStory(narrator: Narrator): Promise<void> {
  const versions: Versions = new Map();
  const show = (rows: Row[], count: string) => showFleet(narrator, versions, rows, count);
  const allRun = (version: string) => CLUSTERS.map(() => upToDate(version));

  heading("5. An add-on is installed on a fleet of four clusters, whose agents the sandbox plays");
  await narrator.kubectl("apply", "01-fleet.yaml");
  await narrator.kubectl("apply", "02-add-on.yaml");
  versions.set(await readSpecHash(narrator.cluster), "1.0");
  await show(allRun("1.0"), "4/4 completed");

  heading("6. An upgrade passes the canary, goes on one cluster at a time, and halts at the one that fails");
  await narrator.kubectl("apply", "03-outage.yaml");
  await narrator.kubectl("apply", "04-upgrade.yaml");
  versions.set(await readSpecHash(narrator.cluster), "2.0");
  await show([upToDate("2.0"), upToDate("2.0"), ["1.0", "failed"], ["1.0", "waiting"]], "3/4 progressing");

  heading("7. That cluster recovers, and the rollout resumes by itself");
  await narrator.kubectl("delete", "03-outage.yaml");
  await show(allRun("2.0"), "4/4 completed");
}

async function readSpecHash(hub: Kube) {
  const config = await hub.get({ apiVersion, kind: "AddOnDeploymentConfig", namespace: "fleet", name });
  return ConfigObject.parse(config).specHash;
}

async function showFleet(narrator: Narrator, versions: Versions, expected: Row[], count: string): Promise<void> {
  const read = async () => {
    const message = await readProgress(narrator.cluster);
    const rows = await Promise.all(CLUSTERS.map((cluster) => readRow(narrator.cluster, versions, cluster)));
    return { rows, message, count: /\d+\/\d+ \w+/.exec(message)?.[0] };
  };
  const { rows, message } = await narrator.check(`ClusterManagementAddOn/${name}`, { rows: expected, count }, read);
  printRows(
    ["CLUSTER", "RUNS", "STATE"],
    CLUSTERS.map((cluster, index) => [cluster, ...(rows[index] ?? [])]),
  );
  print(message, count.endsWith("completed") ? "green" : "yellow");
}

async function readProgress(hub: Kube): Promise<string> {
  const { status } = AddOn.parse(await hub.get({ apiVersion, kind: "ClusterManagementAddOn", name }));
  return findCondition(status.installProgressions[0]?.conditions, "Progressing")?.message ?? "";
}

async function readRow(hub: Kube, versions: Versions, namespace: string): Promise<Row> {
  const status = Installation.optional().parse(await hub.get({ ...INSTALLATIONS, namespace, name }))?.status;
  const runs = versions.get(status?.configReferences[0]?.lastAppliedConfig?.specHash) ?? "-";
  if (!status || !isTrue(status.conditions, "Configured")) return [runs, "waiting"];
  if (status.configReferences.every(isApplied)) return upToDate(runs);
  return [runs, findCondition(status.conditions, "Progressing")?.reason === "Failed" ? "failed" : "updating"];
}
