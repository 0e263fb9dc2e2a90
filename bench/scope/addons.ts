import { addons } from "#engines/addons/index.ts";
import { defaultController } from "#runtime/scopes.ts";
import * as build from "#test/engines/addons/builders.ts";
import { fleetAddOn, world } from "#test/engines/addons/world.ts";
import { bundle } from "../../scripts/bundle.mjs";
import { range } from "../figures.ts";
import { atTwoSizes, inNewProcesses } from "./measure.ts";

const PAGE = 100;
const DECISIONS = 15;

/** Every cluster runs v1, and a tenth of them have been given v2. */
function midRollout(size) {
  const names = range(size).map((index) => `cluster${index}`);
  const pages = range(size / PAGE).map((page) =>
    build.decision("fleet", names.slice(page * PAGE, (page + 1) * PAGE), { name: `fleet-${page}` }),
  );
  const clusters = names.map((name) => build.cluster(name));
  const hub = world([clusters, build.placement("fleet"), pages, build.deploymentConfig("v1"), fleetAddOn()]).settle();
  for (const name of names) hub.deploy(name);
  const strategy = build.progressive({ maxConcurrency: "10%" });
  return hub.settle().add(fleetAddOn(strategy), build.deploymentConfig("v2")).settle();
}

/** What the engine sees after each of some agents has reported. */
function statesOf(hub) {
  const updating = hub
    .all("ManagedClusterAddOn")
    .filter(({ status }) => status.conditions.some(({ reason }) => reason === "Progressing"));
  return updating.slice(0, DECISIONS).map(({ metadata }) => {
    const view = hub.deploy(metadata.namespace).view((facts) => facts);
    const facts = new Map(
      defaultController(addons)
        .watches(view)
        .map((watch) => [watch.resource.kind, view.all(watch)]),
    );
    hub.carryOut();
    return { facts, now: view.now, settings: view.settings, savedProgress: view.savedProgress };
  });
}

/** One decision in a rollout over this many clusters. */
export async function addonsScope({ size = 10_000 }) {
  const program = await bundle("bench/scope/addons-decisions.ts");
  await atTwoSizes("addons-scope", size, (clusters) => inNewProcesses(program, statesOf(midRollout(clusters))));
}
